#pragma once
#include <cstddef>
#include <cstdint>

// The numbers of Pulsar's binary protocol, as far as this handler uses them.
namespace braid::native {

inline constexpr std::int32_t kProtocolVersion = 21;
inline constexpr std::int32_t kVersionWithActiveConsumer = 12;
inline constexpr std::int32_t kVersionWithEntryMetadata = 18;

inline constexpr std::uint16_t kEntryMetadataMagic = 0x0e02;
// How far clients let a frame pass the advertised message size.
inline constexpr std::size_t kFramePadding = std::size_t{10} << 10;
// The request id of a command that answers no request.
inline constexpr std::uint64_t kNoRequest = ~std::uint64_t{0};

// A command's body is the field of the envelope that has the same number.
enum class Command : std::uint32_t {
  connect = 2,
  connected = 3,
  subscribe = 4,
  producer = 5,
  send = 6,
  send_receipt = 7,
  send_error = 8,
  message = 9,
  ack = 10,
  flow = 11,
  unsubscribe = 12,
  success = 13,
  error = 14,
  close_producer = 15,
  close_consumer = 16,
  producer_success = 17,
  ping = 18,
  pong = 19,
  redeliver = 20,
  partitions = 21,
  partitions_response = 22,
  lookup = 23,
  lookup_response = 24,
  consumer_stats = 25,
  consumer_stats_response = 26,
  end_of_topic = 27,
  seek = 28,
  last_id = 29,
  last_id_response = 30,
  active_consumer = 31,
  list_topics = 32,
  list_topics_response = 33,
  get_schema = 34,
  get_schema_response = 35,
  auth_challenge = 36,
  auth_response = 37,
  ack_response = 38,
  register_schema = 39,
  register_schema_response = 40,
  // Each of these is answered by the number after it.
  new_transaction = 50,
  add_partition_to_transaction = 52,
  add_subscription_to_transaction = 54,
  end_transaction = 56,
  end_transaction_on_partition = 58,
  end_transaction_on_subscription = 60,
  coordinator_connect = 62,
  coordinator_connect_response = 63,
  watch_topics = 64,
  watch_topics_success = 65,
  watch_topics_update = 66,
  unwatch_topics = 67,
};

enum class ServerError : std::uint32_t {
  unknown = 0,
  persistence = 2,
  authentication = 3,
  authorization = 4,
  consumer_busy = 5,
  service_not_ready = 6,
  blocked_by_quota = 7,  // The client keeps its messages, and asks again.
  refused_by_quota = 8,  // The client fails its messages.
  checksum = 9,
  topic_not_found = 11,
  consumer_not_found = 13,
  topic_terminated = 15,
  producer_busy = 16,
  incompatible_schema = 18,
  consumer_assign = 19,
  coordinator_not_found = 20,
  invalid_transaction_status = 21,
  not_allowed = 22,
  transaction_conflict = 23,
  transaction_not_found = 24,
  producer_fenced = 25,
};

using FieldNumber = std::uint32_t;

// The fields of each message, followed by the values of its enumerations.
namespace field {

struct Envelope {
  enum : FieldNumber { kType = 1 };
};
struct MessageId {
  enum : FieldNumber { kLedger = 1, kEntry = 2, kPartition = 3, kBatchIndex = 4, kAckSet = 5 };
};
struct Metadata {
  enum : FieldNumber { kCompression = 8, kMarker = 20, kTransaction = 22, kUuid = 26, kChunks = 27, kChunk = 29 };
};
struct EntryMetadata {
  enum : FieldNumber { kTimestamp = 1, kIndex = 2 };
};
struct Features {
  enum : FieldNumber { kAuthRefresh = 1, kEntryMetadata = 2, kTopicWatchers = 4, kPartitionsWithoutCreation = 5 };
};

struct Connect {
  enum : FieldNumber {
    kClientVersion = 1,
    kAuthData = 3,
    kProtocolVersion = 4,
    kAuthMethod = 5,
    kOriginalPrincipal = 7,
    kFeatures = 10
  };
};
// AUTH_CHALLENGE and AUTH_RESPONSE.
struct Auth {
  enum : FieldNumber { kData = 2, kProtocolVersion = 3 };
};
struct AuthData {
  enum : FieldNumber { kMethod = 1, kBytes = 2 };
};
struct Connected {
  enum : FieldNumber { kServerVersion = 1, kProtocolVersion = 2, kMaxMessageSize = 3, kFeatures = 4 };
};
// How SUCCESS, ERROR and the responses about schemas, statistics and coordinators begin.
struct Outcome {
  enum : FieldNumber { kRequest = 1, kError = 2, kMessage = 3, kSchemaVersion = 4 };
};
// How commands about one producer or consumer begin: the closes, UNSUBSCRIBE, SEEK and GET_LAST_MESSAGE_ID.
struct About {
  enum : FieldNumber { kSession = 1, kRequest = 2 };
};

struct CoordinatorConnect {
  enum : FieldNumber { kRequest = 1, kCoordinator = 2 };
};
struct NewTransaction {
  enum : FieldNumber { kTimeoutMs = 2 };
};
// Requests to the coordinator, and the start of their responses. NEW_TXN has its timeout in place of the id.
struct Transaction {
  enum : FieldNumber { kRequest = 1, kId = 2, kCoordinator = 3, kAction = 4 };
  enum : std::uint64_t { kCommit = 0, kAbort = 1 };
};
struct TransactionResponse {
  enum : FieldNumber { kError = 4, kMessage = 5 };
};

struct Lookup {
  enum : FieldNumber { kTopic = 1, kRequest = 2, kListener = 7 };
};
struct LookupResponse {
  enum : FieldNumber {
    kUrl = 1,
    kTlsUrl = 2,
    kOutcome = 3,
    kRequest = 4,
    kAuthoritative = 5,
    kError = 6,
    kMessage = 7
  };
  enum : std::uint32_t { kConnect = 1, kFailed = 2 };
};
struct Partitions {
  enum : FieldNumber { kTopic = 1, kRequest = 2, kCreate = 6 };
};
struct PartitionsResponse {
  enum : FieldNumber { kCount = 1, kRequest = 2, kOutcome = 3, kError = 4, kMessage = 5 };
  enum : std::uint32_t { kSuccess = 0, kFailed = 1 };
};
struct ListTopics {
  enum : FieldNumber { kRequest = 1, kNamespace = 2, kMode = 3, kPattern = 4, kHash = 5 };
  enum : std::uint64_t { kPersistent = 0, kNonPersistent = 1 };
};
struct ListTopicsResponse {
  enum : FieldNumber { kRequest = 1, kTopics = 2, kFiltered = 3, kHash = 4, kChanged = 5 };
};
// WATCH_TOPIC_LIST_CLOSE begins alike.
struct Watch {
  enum : FieldNumber { kRequest = 1, kWatcher = 2, kNamespace = 3, kPattern = 4, kHash = 5 };
};
struct WatchSuccess {
  enum : FieldNumber { kRequest = 1, kWatcher = 2, kTopics = 3, kHash = 4 };
};
struct WatchUpdate {
  enum : FieldNumber { kWatcher = 1, kAdded = 2, kRemoved = 3, kHash = 4 };
};

struct Producer {
  enum : FieldNumber {
    kTopic = 1,
    kProducer = 2,
    kRequest = 3,
    kName = 4,
    kSchema = 7,
    kNamedByUser = 9,
    kAccessMode = 10,
    kTopicEpoch = 11,
    kInitialSubscription = 13,
  };
};
struct ProducerSuccess {
  enum : FieldNumber { kRequest = 1, kName = 2, kLastSequence = 3, kSchemaVersion = 4, kTopicEpoch = 5, kReady = 6 };
};
struct Send {
  enum : FieldNumber { kProducer = 1, kSequence = 2, kTransaction = 4, kHighestSequence = 6 };
};
struct SendReceipt {
  enum : FieldNumber { kProducer = 1, kSequence = 2, kId = 3, kHighestSequence = 4 };
};
struct SendError {
  enum : FieldNumber { kProducer = 1, kSequence = 2, kError = 3, kMessage = 4 };
};

struct Subscribe {
  enum : FieldNumber {
    kTopic = 1,
    kSubscription = 2,
    kType = 3,
    kConsumer = 4,
    kRequest = 5,
    kName = 6,
    kPriorityLevel = 7,
    kDurable = 8,
    kStartId = 9,
    kReadCompacted = 11,
    kSchema = 12,
    kFromEarliest = 13,
    kCreateTopic = 15,
    kRollbackSeconds = 16,
    kKeySharing = 17,
    kEpoch = 19,
  };
  enum : std::uint64_t { kExclusive = 0, kShared = 1, kFailover = 2, kKeyShared = 3 };
};
struct KeySharing {
  enum : FieldNumber { kMode = 1, kRanges = 3, kOutOfOrder = 4 };
  enum : std::uint64_t { kSticky = 1 };
};
struct Range {
  enum : FieldNumber { kFirst = 1, kLast = 2 };
};
struct Flow {
  enum : FieldNumber { kConsumer = 1, kPermits = 2 };
};
struct Message {
  enum : FieldNumber { kConsumer = 1, kId = 2, kRedeliveries = 3, kAckSet = 4, kEpoch = 5 };
};
struct Ack {
  enum : FieldNumber { kConsumer = 1, kCumulative = 2, kIds = 3, kValidationError = 4, kTransaction = 6, kRequest = 8 };
};
struct AckResponse {
  enum : FieldNumber { kConsumer = 1, kTransaction = 2, kCoordinator = 3, kError = 4, kMessage = 5, kRequest = 6 };
};
struct Redeliver {
  enum : FieldNumber { kConsumer = 1, kIds = 2, kEpoch = 3 };
};
struct ActiveConsumer {
  enum : FieldNumber { kConsumer = 1, kActive = 2 };
};
struct Unsubscribe {
  enum : FieldNumber { kForce = 3 };
};
struct Seek {
  enum : FieldNumber { kId = 3, kTime = 4 };
};
struct ConsumerStats {
  enum : FieldNumber { kRequest = 1, kConsumer = 4 };
};
struct ConsumerStatsResponse {
  enum : FieldNumber {
    kRequest = 1,
    kRate = 4,
    kThroughput = 5,
    kName = 7,
    kPermits = 8,
    kUnacknowledged = 9,
    kAddress = 11,
    kType = 13,
    kBacklog = 15
  };
};
struct LastIdResponse {
  enum : FieldNumber { kLast = 1, kRequest = 2, kAcknowledgedThrough = 3 };
};

}  // namespace field
}  // namespace braid::native
