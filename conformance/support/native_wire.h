#pragma once
#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "support/socket.h"

// Raw frames of Pulsar's protocol, for what its client does not send or show. Numbers are those of PulsarApi.proto.
namespace conformance::native {

// Protobuf fields. A message is their concatenation.
std::string number_field(int field, std::uint64_t number);
std::string bytes_field(int field, std::string_view bytes);

// A parsed protobuf message. Asking for a field that is absent throws Failure.
class Fields {
 public:
  explicit Fields(std::string_view message = {});

  bool has(int field) const { return numbers_.contains(field) || bytes_.contains(field); }
  std::uint64_t number(int field) const;
  std::uint64_t number_or(int field, std::uint64_t absent) const { return has(field) ? number(field) : absent; }
  std::vector<std::uint64_t> numbers(int field) const;  // Packed or not.
  const std::string& bytes(int field) const;
  Fields message(int field) const { return Fields(bytes(field)); }
  std::vector<std::string> repeated(int field) const;

 private:
  std::map<int, std::vector<std::uint64_t>> numbers_;
  std::map<int, std::vector<std::string>> bytes_;
};

// A BaseCommand's type, which is also the number of the field that holds the command.
enum CommandType {
  kConnect = 2,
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
  kPing = 18,
  kPong = 19,
  kRedeliver = 20,
  kPartitionedMetadata = 21,
  kPartitionedMetadataResponse = 22,
  kLookup = 23,
  kLookupResponse = 24,
  kConsumerStats = 25,
  kConsumerStatsResponse = 26,
  kReachedEndOfTopic = 27,
  kSeek = 28,
  kGetLastMessageId = 29,
  kLastMessageId = 30,
  kActiveConsumerChange = 31,
  kGetTopics = 32,
  kGetTopicsResponse = 33,
  kAckResponse = 38,
  kNewTxn = 50,
  kAddPartitionToTxn = 52,
  kAddSubscriptionToTxn = 54,
  kEndTxn = 56,
  kCoordinatorConnect = 62,
  kWatchTopics = 64,
  kWatchTopicsSuccess = 65,
  kWatchTopicsUpdate = 66,
  kWatchTopicsClose = 67,
};

enum ServerError {
  kPersistenceError = 2,
  kConsumerBusy = 5,
  kChecksumError = 9,
  kTopicNotFound = 11,
  kTopicTerminated = 15,
  kProducerBusy = 16,
  kConsumerAssignError = 19,
  kInvalidTxnStatus = 21,
  kNotAllowed = 22,
  kTransactionConflict = 23,
  kTransactionNotFound = 24,
  kProducerFenced = 25,
};

struct Frame {
  int type = 0;
  Fields command;
  std::string payload;  // All that follows the command.
};

std::string frame(int type, std::string_view command, std::string_view payload = {});
Frame receive_frame(Socket& socket);
Frame receive_frame(Socket& socket, int expected_type);  // Answers the pings that come first.

// A connection past CONNECTED. `features` is a FeatureFlags message.
Socket connect_raw(std::string_view features = {});

}  // namespace conformance::native
