#pragma once
#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "braid/plugin.h"

// Tests a handler against the real core with no socket, thread, disk or clock. Link braid::testkit.
namespace braid::testing {

// "32 09 0003" to bytes; spaces are ignored.
std::string from_hex(std::string_view hex);

// The client's end of a connection. Destroying it hangs up.
class Peer {
 public:
  virtual ~Peer() = default;
  // Hands the bytes to the handler and runs the broker until it is idle.
  virtual void send(std::string_view bytes) = 0;
  // The same, but leaves it to later calls to run the broker.
  virtual void start_sending(std::string_view bytes) = 0;
  // What the handler has sent since the last call.
  virtual std::string take_received() = 0;
  virtual bool closed() const = 0;
  virtual std::string close_reason() const = 0;
  // Acts as a client that has stopped reading.
  virtual void set_congested(bool congested) = 0;
};

struct TestOptions {
  std::vector<const PluginInfo*> plugins;
  // By full key, as for `braid serve --set`.
  std::map<std::string, std::string> settings;
  std::size_t shards = 3;
  std::uint64_t seed = 1;                  // Decides how the shards interleave.
  const Authorizer* authorizer = nullptr;  // Null allows everything.
};

// Peers and clients must be destroyed before their broker. Misuse throws std::runtime_error.
class TestBroker {
 public:
  explicit TestBroker(TestOptions options);
  ~TestBroker();

  // Connections go to the shards in turn. They advertise 127.0.0.1 and the plugin's default port.
  std::unique_ptr<Peer> connect(std::string_view handler);
  // A client of a handler named "test", which keeps history. It must not outlive a restart.
  std::unique_ptr<Client> client(std::size_t shard = 0);
  HttpResponse http(HttpRequest request);
  // The peer's bytes are those that the route's Connection sees. Null if there is no such route, or it refuses.
  std::unique_ptr<Peer> connect_websocket(HttpRequest request);

  // Runs until nothing is left to do at the present time.
  void run();
  // Runs one task, to interrupt work at any point. False if there was none.
  bool step();
  // Lets time pass, and timers fire.
  void advance(Duration time);
  // The same, but leaves it to later calls to run the timers that are then due.
  void skip(Duration time);
  Timestamp now() const;

  // While held, nothing reaches the disk, so nothing may be acknowledged.
  void hold_disk(bool held);
  // Moves every partition and Home to another shard.
  void move_everything();
  // The same, but leaves it to later calls to run the move.
  void start_moving();
  // Stop and start again; peers find themselves closed. A power cut loses all that was not synced.
  void restart();
  void cut_power();
  // The size of all files.
  std::int64_t disk_bytes() const;

  // Stores records in a topic of the default namespace, as a foreign handler would.
  void publish(std::string_view topic, const std::vector<Record>& records);
  // All that a partition holds, or nothing if the topic does not exist. Reading any of it counts as
  // a use of the topic by the handler "test".
  std::vector<EntryPtr> entries(std::string_view topic, PartitionIndex partition = 0);
  std::vector<std::string> values(std::string_view topic, PartitionIndex partition = 0);

  // Runs an asynchronous call to its end: wait<TopicPtr>([&](auto done) { client->open_topic(spec, std::move(done)); })
  template <typename T = void, typename Call>
  Result<T> wait(Call call) {
    auto outcome = std::make_shared<std::optional<Result<T>>>();
    call(Done<T>([outcome](Result<T> result) { outcome->emplace(std::move(result)); }));
    run();
    if (!*outcome) throw std::runtime_error("the call did not complete");
    return std::move(**outcome);
  }

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace braid::testing
