#pragma once
#include <gtest/gtest.h>

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "braid/testing.h"

// A Pulsar client for tests. It shares no code and no constant with the handler.
namespace pulsar_wire {

using braid::EntryId;
using braid::testing::from_hex;
using Strings = std::vector<std::string>;
using Numbers = std::vector<std::int64_t>;

enum Type : int {
  kConnected = 3,
  kSubscribe = 4,
  kProducer = 5,
  kSend = 6,
  kSendReceipt = 7,
  kSendError = 8,
  kMessage = 9,
  kAck = 10,
  kFlow = 11,
  kUnsubscribe = 12,
  kSuccess = 13,
  kError = 14,
  kCloseProducer = 15,
  kCloseConsumer = 16,
  kProducerSuccess = 17,
  kRedeliver = 20,
  kPartitions = 21,
  kLookup = 23,
  kSeek = 28,
  kLastId = 29,
  kActiveConsumer = 31,
  kListTopics = 32,
  kAckResponse = 38,
};
enum Code : int {
  kAuthorizationError = 4,
  kConsumerBusy = 5,
  kChecksumError = 9,
  kTopicNotFound = 11,
  kConsumerNotFound = 13,
  kTopicTerminated = 15,
  kProducerBusy = 16,
  kIncompatibleSchema = 18,
  kConsumerAssignError = 19,
  kInvalidTxnStatus = 21,
  kNotAllowed = 22,
  kTransactionConflict = 23,
  kTransactionNotFound = 24,
  kProducerFenced = 25,
};
enum SubscriptionType : int { kExclusive = 0, kShared = 1, kFailover = 2, kKeyShared = 3 };

inline constexpr std::string_view kJava = "Pulsar-Java-v4.0.0";
inline constexpr std::string_view kCpp = "Pulsar-CPP-v4.0.0";

// Protobuf fields: a number, and text or a nested message.
std::string num(int field, std::int64_t value);
std::string str(int field, std::string_view value);
std::string id_field(int field, EntryId id, const std::string& more = "");
std::string frame(int type, const std::string& body, const std::string& payload = "");
// What follows a SEND command.
std::string single(std::string_view value, const std::string& more_metadata = "");
std::string batch(const Strings& values);
// "persistent://public/default/NAME".
std::string full(std::string_view name);

// Decoded protobuf. A missing field throws.
struct Proto {
  Proto() = default;
  explicit Proto(std::string_view bytes);

  bool has(int field) const { return numbers.contains(field) || texts.contains(field); }
  std::int64_t number(int field) const { return numbers.at(field).back(); }
  const std::string& text(int field) const { return texts.at(field).back(); }
  EntryId id(int field) const;

  std::map<int, Numbers> numbers;
  std::map<int, Strings> texts;
};

struct Reply : Proto {
  int type = 0;
  // Of a MESSAGE.
  std::int64_t index = -1;
  std::string message;
  Strings values;
};

using Replies = std::vector<Reply>;

std::vector<int> types(const Replies& replies);
// The values of all MESSAGEs, skipped indexes included.
Strings values(const Replies& replies);

// Unless a call says otherwise, it is about producer 1 or consumer 1.
class WireClient {
 public:
  explicit WireClient(braid::testing::TestBroker& broker, std::string_view version = kJava);

  // Sends no CONNECT.
  explicit WireClient(std::unique_ptr<braid::testing::Peer> dialled) : peer(std::move(dialled)) {}

  Replies take();
  Replies send(const std::string& bytes);
  // Throws unless there is exactly one reply.
  Reply ask(int type, const std::string& body, const std::string& payload = "");

  Reply open_producer(std::string_view topic, const std::string& more = "");
  Reply publish(std::int64_t sequence, const std::string& message, const std::string& more = "");
  // Starts at the earliest message.
  Replies subscribe(std::string_view topic, int type, const std::string& more = "");
  Replies flow(int permits);
  Replies ack(EntryId id, const std::string& ack_set = "");
  Replies ack_through(EntryId id, const std::string& ack_set = "");

  std::unique_ptr<braid::testing::Peer> peer;
};

std::string send_frame(std::int64_t sequence, const std::string& message, const std::string& more = "");

class NativeTest : public ::testing::Test {
 protected:
  explicit NativeTest(std::map<std::string, std::string> settings = {}, const braid::Authorizer* authorizer = nullptr);

  // Sends each message to topic "t" from a connection of its own.
  std::vector<EntryId> store(const Strings& messages);
  // Stores one entry in topic "t" as another protocol would.
  void store_foreign(const Strings& values);
  void create_partitioned(const std::string& name, braid::PartitionIndex partitions);
  void delete_topic(const std::string& name);
  // What a new consumer of subscription "s" of topic "t" is sent.
  Replies backlog();

  braid::testing::TestBroker broker;
};

}  // namespace pulsar_wire
