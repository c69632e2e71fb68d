#include "native/websocket/request.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <charconv>
#include <initializer_list>
#include <limits>

#include "braid/pulsar_names.h"
#include "braid/text.h"

namespace braid::native::websocket {
namespace {

constexpr std::int64_t kMaxInt = std::numeric_limits<std::int32_t>::max();
constexpr std::int64_t kMaxSequence = std::int64_t{1} << 62;
constexpr std::size_t kMaxProducerNameBytes = 512;
constexpr std::size_t kMaxNameBytes = 1024;

// A bad value gives the fallback, and finish() then reports the first.
class Query {
 public:
  explicit Query(const HttpRequest& request) : request_(request) {}

  bool has(const std::string& name) const { return request_.query.contains(name); }
  std::string text(const std::string& name) const { return has(name) ? request_.query.at(name) : std::string(); }

  std::string name(const std::string& name, std::size_t max_bytes) {
    std::string value = text(name);
    if (value.size() > max_bytes || !is_utf8(value))
      reject(concat(name, " must be UTF-8 of at most ", max_bytes, " bytes"));
    return value;
  }

  std::optional<std::int64_t> integer(const std::string& name, std::int64_t min, std::int64_t max = kMaxInt) {
    if (!has(name)) return std::nullopt;
    const std::optional<std::int64_t> value = parse_integer(text(name));
    if (value && *value >= min && *value <= max) return value;
    reject(concat(name, " is ", quote(text(name)), ", not a number from ", min, " to ", max));
    return std::nullopt;
  }

  bool flag(const std::string& name) {
    std::string value = text(name);
    for (char& letter : value) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
    if (!value.empty() && value != "true" && value != "false") reject(concat(name, " must be true or false"));
    return value == "true";
  }

  // The place of the value among `choices`, of which the first is the default.
  std::size_t choice(const std::string& name, std::initializer_list<std::string_view> choices) {
    if (!has(name)) return 0;
    const auto* found = std::ranges::find(choices, text(name));
    if (found != choices.end()) return static_cast<std::size_t>(found - choices.begin());
    std::string listed;
    for (const std::string_view each : choices) listed += concat(listed.empty() ? "" : ", ", each);
    reject(concat(name, " is ", quote(text(name)), ", not one of ", listed));
    return 0;
  }

  std::string topic_in_path() const {
    const auto& path = request_.parameters;
    return concat(path.at("scheme"), "://", path.at("tenant"), '/', path.at("namespace"), '/', path.at("topic"));
  }

  TopicName topic(std::string_view text) { return take(parse_pulsar_name(text, kDefaultNamespace)); }

  template <typename T>
  T take(Result<T> result) {
    if (result) return std::move(*result);
    reject(result.error().message);
    return {};
  }

  void reject(std::string fault) {
    if (fault_.empty()) fault_ = std::move(fault);
  }

  template <typename T>
  Result<T> finish(T parsed) const {
    if (!fault_.empty()) return Error{Errc::invalid_argument, fault_};
    return parsed;
  }

 private:
  const HttpRequest& request_;
  std::string fault_;
};

ConsumerRequest parse_receiver(Query& query, const std::string& name_parameter) {
  ConsumerRequest parsed{.topic = query.topic(query.topic_in_path()),
                         .name = query.name(name_parameter, kMaxNameBytes)};
  parsed.window = std::clamp<std::int64_t>(query.integer("receiverQueueSize", 0).value_or(kMaxWindow), 1, kMaxWindow);
  if (query.text("cryptoFailureAction") == "CONSUME") {
    query.reject("cryptoFailureAction=CONSUME is not supported; read encrypted messages with a Pulsar client");
  }
  parsed.discards_encrypted = query.choice("cryptoFailureAction", {"FAIL", "DISCARD"}) == 1;
  return parsed;
}

void parse_dead_letters(Query& query, std::string_view subscription, ConsumerRequest& parsed) {
  parsed.max_redeliveries = query.integer("maxRedeliverCount", 1);
  const std::string named = query.text("deadLetterTopic");
  if (parsed.max_redeliveries) {
    parsed.dead_letter_topic =
        query.topic(named.empty() ? concat(query.topic_in_path(), '-', subscription, "-DLQ") : named);
    if (!named.empty() && (parsed.dead_letter_topic == parsed.topic || is_non_persistent(parsed.dead_letter_topic))) {
      query.reject("deadLetterTopic must be a persistent topic other than this one");
    }
  } else if (!named.empty()) {
    query.reject("deadLetterTopic needs maxRedeliverCount");
  }
}

}  // namespace

std::optional<std::int64_t> parse_integer(std::string_view text) {
  std::int64_t value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc() || end != text.data() + text.size()) return std::nullopt;
  return value;
}

Result<ProducerRequest> parse_producer_request(const HttpRequest& request) {
  Query query(request);
  if (query.has("encryptionKeys")) query.reject("encryptionKeys is not supported; encrypt with a Pulsar client");
  // These tune the client inside Pulsar's proxy, and no message differs for them.
  for (const char* name :
       {"sendTimeoutMillis", "batchingMaxMessages", "batchingMaxPublishDelay", "maxPendingMessages"}) {
    query.integer(name, 0);
  }
  query.flag("batchingEnabled");
  query.choice("compressionType", {"NONE", "LZ4", "ZLIB", "ZSTD", "SNAPPY"});

  return query.finish(ProducerRequest{
      .topic = query.topic(query.topic_in_path()),
      .name = query.name("producerName", kMaxProducerNameBytes),
      .initial_sequence = query.integer("initialSequenceId", -1, kMaxSequence),
      .murmur = query.choice("hashingScheme", {"JavaStringHash", "Murmur3_32Hash"}) == 1,
      .round_robin =
          query.choice("messageRoutingMode", {"SinglePartition", "RoundRobinPartition", "CustomPartition"}) == 1,
  });
}

Result<ConsumerRequest> parse_consumer_request(const HttpRequest& request) {
  constexpr std::array kSharings{Sharing::exclusive, Sharing::failover, Sharing::shared, Sharing::by_key};
  Query query(request);
  ConsumerRequest parsed = parse_receiver(query, "consumerName");
  const std::string& subscription = request.parameters.at("subscription");
  if (const Status named = check_pulsar_subscription_name(subscription); !named) query.reject(named.error().message);
  parsed.sharing = kSharings.at(query.choice("subscriptionType", {"Exclusive", "Failover", "Shared", "Key_Shared"}));
  parsed.durable = query.choice("subscriptionMode", {"Durable", "NonDurable"}) == 0;
  if (query.choice("subscriptionInitialPosition", {"Latest", "Earliest"}) == 1) parsed.start = kEarliest;
  parsed.priority = -static_cast<std::int32_t>(query.integer("priorityLevel", 0).value_or(0));  // Level 0 comes first.
  parsed.pulls = query.flag("pullMode");
  parsed.ack_timeout = Duration(query.integer("ackTimeoutMillis", 0).value_or(0));
  parsed.nack_delay = Duration(query.integer("negativeAckRedeliveryDelay", 0).value_or(parsed.nack_delay.count()));
  parse_dead_letters(query, subscription, parsed);

  if (is_non_persistent(parsed.topic)) {
    parsed.durable = false;
    parsed.acknowledges_itself = true;
    parsed.start = kLatest;
  }
  parsed.subscription = concat(parsed.durable ? "" : kNonDurablePrefix, subscription);
  return query.finish(std::move(parsed));
}

Result<ConsumerRequest> parse_reader_request(const HttpRequest& request) {
  Query query(request);
  ConsumerRequest parsed = parse_receiver(query, "readerName");
  parsed.durable = false;
  parsed.acknowledges_itself = true;
  std::string start = query.text("messageId");
  std::ranges::replace(start, ' ', '+');  // Many programs put base64 in a query as it is.
  if (start == "earliest") {
    parsed.start = kEarliest;
  } else if (!start.empty() && start != "latest") {
    parsed.start_after = query.take(parse_message_id(start));
  }
  if (is_non_persistent(parsed.topic)) {
    parsed.start = kLatest;
    parsed.start_after.reset();
  }
  return query.finish(std::move(parsed));
}

}  // namespace braid::native::websocket
