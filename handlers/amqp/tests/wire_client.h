#pragma once
#include <gtest/gtest.h>

#include <cstdint>
#include <initializer_list>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "braid/testing.h"

// A client that spells frames from the specification's numbers, with none of the handler's code.
namespace braid::amqp::wire {

using testing::from_hex;
using testing::TestBroker;
using Bytes = std::string;
using Texts = std::vector<std::string>;

Bytes be(std::uint64_t value, int width);
inline Bytes str(std::string_view text) { return be(text.size(), 1) + Bytes(text); }
inline Bytes lstr(std::string_view text) { return be(text.size(), 4) + Bytes(text); }
inline Bytes text_field(std::string_view name, std::string_view text) { return str(name) + "S" + lstr(text); }
inline Bytes with_headers(const Bytes& table) { return from_hex("2000") + lstr(table); }

Bytes frame(int type, int channel, const Bytes& payload);
Bytes method(int class_id, int method_id, const Bytes& fields = {}, int channel = 1);
Bytes content(const Bytes& body, const Bytes& properties = Bytes(2, 0), int channel = 1, std::size_t cut = 131064);

// The bits of queue.declare.
inline constexpr int kPassive = 1;
inline constexpr int kDurable = 2;
inline constexpr int kExclusive = 4;
inline constexpr int kAutoDelete = 8;
inline constexpr int kNoWait = 16;

Bytes declare_queue(std::string_view name, int bits = kDurable, const Bytes& arguments = {});
Bytes delete_queue(std::string_view name, int bits = 0);
Bytes declare_exchange(std::string_view name, std::string_view type, int bits = kDurable, const Bytes& arguments = {});
Bytes delete_exchange(std::string_view name, int bits = 0);
Bytes bind_queue(std::string_view queue, std::string_view exchange, std::string_view key, const Bytes& arguments = {});
Bytes unbind_queue(std::string_view queue, std::string_view exchange, std::string_view key,
                   const Bytes& arguments = {});
Bytes bind_exchange(std::string_view destination, std::string_view source, std::string_view key);
Bytes publish(std::string_view exchange, std::string_view key, const Bytes& body, const Bytes& properties = Bytes(2, 0),
              bool mandatory = false);
// Bit 2 is no-ack, bit 4 exclusive.
Bytes consume(std::string_view queue, std::string_view tag, int bits = 0, const Bytes& arguments = {});
Bytes cancel(std::string_view tag);
Bytes get(std::string_view queue, bool no_ack = true);
Bytes qos(int count, bool global = false);
Bytes ack(std::uint64_t tag, bool multiple = false);
Bytes nack(std::uint64_t tag, bool multiple, bool requeue);
Bytes confirm_select();
Bytes close_channel(int channel = 1);
Bytes close_connection();

// A method from the server, with its content if it has any.
struct Received {
  int channel = 0;
  std::string name;  // "60.60".
  Bytes fields;
  Bytes properties;
  Bytes body;
};

struct Login {
  std::string user = "guest";
  std::string vhost = "/";
  std::uint32_t frame_max = 131072;
  int heartbeat = 0;
  bool hears_of_blocks = true;
  std::string product = "wire";
  std::string password = "secret";
};

Bytes handshake(const Login& login);

class WireClient {
 public:
  // Opens the connection and channel 1.
  explicit WireClient(TestBroker& broker, const Login& login = {});

  testing::Peer& peer() { return *peer_; }
  // All that has arrived. Fails the test on a frame that is malformed or above frame-max.
  std::vector<Received> receive();
  std::vector<Received> call(const Bytes& bytes);
  // The names of the answers, and the reply code of a close: "50.11", or "20.40 404". A channel
  // that the server closes is opened again.
  std::string outcome(const Bytes& bytes);
  // Expects no close.
  void run(std::initializer_list<Bytes> requests);
  // The bodies of the deliveries that arrive, with "*" after those marked redelivered.
  Texts deliveries(const Bytes& bytes = {});
  // Empties a queue with basic.get.
  Texts drain(std::string_view queue);
  // "messages/consumers", or the outcome of a passive declare that fails.
  std::string counts(std::string_view queue);

 private:
  std::string describe(const std::vector<Received>& answers);

  std::unique_ptr<testing::Peer> peer_;
  std::uint32_t frame_max_;
};

testing::TestOptions amqp_options(std::map<std::string, std::string> settings = {});

class AmqpTest : public ::testing::Test {
 protected:
  TestBroker broker_{amqp_options()};
};

}  // namespace braid::amqp::wire
