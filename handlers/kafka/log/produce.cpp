#include <algorithm>
#include <optional>
#include <utility>

#include "braid/kafka_format.h"
#include "braid/metrics.h"
#include "braid/text.h"
#include "braid/transaction.h"
#include "kafka/log/messages.h"
#include "kafka/log/requests.h"
#include "kafka/log/topic_rules.h"

namespace braid::kafka {
namespace {

constexpr Version kFirstWithRecordBatches = 3;
constexpr Version kFirstWithStorageError = 4;
constexpr Version kFirstWithZstd = 7;
constexpr Version kFirstWithAbortable = 11;
constexpr Version kFirstThatEnlists = 12;  // KIP-890: no AddPartitionsToTxn comes first.
constexpr Version kFirstWithTopicIds = 13;

// Each can be twenty times the size of its record, before compression.
constexpr std::size_t kMaxRecordErrors = 1000;
constexpr std::int64_t kSequenceCount = std::int64_t{1} << 31;

struct Appends : Gathering<ProduceResponse> {
  using Gathering::Gathering;

  std::vector<std::int64_t> counts;  // With acks=0, the records for each partition of the response in turn.
};

// By the batch's header, which may not have been checked. A message set counts as one.
std::int64_t count_in(std::string_view bytes, Version version) {
  constexpr std::size_t kCountAt = 57;
  if (version < kFirstWithRecordBatches || bytes.size() < kCountAt) return 1;
  return std::clamp<std::int64_t>(ByteReader(bytes.substr(kCountAt)).read<std::int32_t>(), 1, kMaxBatchRecords);
}

void refuse(ProduceResponse::Partition& out, Code code, std::string message) {
  out.error = code;
  out.append_time = -1;
  out.message = std::move(message);
}

void refuse(ProduceResponse::Partition& out, const Error& error) {
  refuse(out, to_code(error, Operation::append), error.message);
}

// A limit set on the topic is Kafka's max.message.bytes, which counts the whole batch.
std::size_t batch_limit(const Topic& topic) {
  return topic.max_message_bytes() + (topic.policy.max_message_bytes ? 0 : kMessageOverheadBytes);
}

Mark mark_of(const KafkaBatch& batch) {
  if (batch.producer_id < 0) return {};
  return {.kind = Mark::Kind::consecutive,
          .producer = std::to_string(batch.producer_id),
          .epoch = batch.producer_epoch,
          .first_sequence = batch.base_sequence,
          .last_sequence = (std::int64_t{batch.base_sequence} + batch.batch.count - 1) % kSequenceCount};
}

// Names the records that break the topic's rules, if any do.
bool check_records(const KafkaBatch& accepted, const TopicRules& rules, Timestamp now,
                   ProduceResponse::Partition& out) {
  const Batch& batch = accepted.batch;
  const bool claims_append_time = rules.log_append_time && accepted.log_append_time;
  // Records without a timestamp hide the oldest of the others.
  const bool times_pass =
      !rules.limits_time() || (batch.min_timestamp >= 0 && rules.allows_time(batch.min_timestamp, now) &&
                               rules.allows_time(batch.max_timestamp, now));
  if (times_pass && !claims_append_time && !(rules.needs_keys && accepted.has_keyless)) return true;

  const Result<RecordsPtr> records = decode(std::make_shared<const Entry>(Entry{batch}));
  if (!records) {
    refuse(out, records.error());
    return false;
  }
  std::size_t refused = 0;
  for (const Record& record : (*records)->all()) {
    const bool lacks_key = rules.needs_keys && !record.key;
    if (!lacks_key && !claims_append_time && (!rules.limits_time() || rules.allows_time(record.timestamp, now)))
      continue;
    if (out.error != Code::invalid_timestamp) out.error = lacks_key ? Code::invalid_record : Code::invalid_timestamp;
    if (++refused > kMaxRecordErrors) continue;
    std::string cause = "a compacted topic takes no record without a key";
    if (!lacks_key) {
      cause = claims_append_time ? "only the broker may set the timestamp type to LogAppendTime"
                                 : concat("the timestamp ", record.timestamp,
                                          " is further than the topic allows from the broker's clock, ", now);
    }
    out.record_errors.push_back({static_cast<std::int32_t>(record.offset), std::move(cause)});
  }
  if (refused == 0) return true;
  out.message = concat("the batch is refused for ", refused,
                       " of its records; the first: ", out.record_errors.front().message.value_or(""));
  return false;
}

// The batch as the topic stores it, or nothing once `out` says why not.
std::optional<KafkaBatch> admit(Exchange& exchange, const TopicPtr& topic, std::string_view bytes,
                                ProduceResponse::Partition& out) {
  const auto refused = [&out](const auto&... why) {
    refuse(out, why...);
    return std::nullopt;
  };
  const std::size_t limit = batch_limit(*topic);
  const auto too_large = [&](std::size_t size) {
    return refused(Code::message_too_large, concat("a batch of ", size, " bytes is over the topic's limit of ", limit));
  };
  // A message set shrinks when it becomes a batch.
  const bool is_batch = exchange.version() >= kFirstWithRecordBatches;
  if (is_batch && bytes.size() > limit) return too_large(bytes.size());
  Result<KafkaBatch> accepted =
      is_batch ? accept_kafka_batch(SharedBytes(std::string(bytes))) : accept_kafka_message_set(bytes);
  if (!accepted) return refused(accepted.error());
  if (accepted->codec == KafkaCodec::zstd && exchange.version() < kFirstWithZstd) {
    return refused(Code::unsupported_compression_type, "zstd needs Produce version 7 or later");
  }
  if (accepted->producer_id >= 0 ? accepted->producer_epoch < 0 : accepted->transactional) {
    return refused(Code::invalid_record, "an idempotent or transactional batch needs a producer id and an epoch");
  }

  const TopicRules& rules = exchange.session().rules(topic);
  const bool needs_clock = rules.log_append_time || rules.limits_time();
  const Timestamp now = needs_clock ? exchange.session().shard().broker.loop().now() : 0;
  if (!check_records(*accepted, rules, now, out)) return std::nullopt;
  const KafkaCodec codec = rules.codec.value_or(accepted->codec);
  if (rules.log_append_time || codec != accepted->codec) {
    const Status rewritten =
        rewrite_kafka_batch(accepted->batch, codec, rules.log_append_time ? std::optional(now) : std::nullopt);
    if (!rewritten) return refused(rewritten.error());
  }
  if (accepted->batch.body.size() > limit) return too_large(accepted->batch.body.size());
  if (rules.log_append_time) out.append_time = now;
  return std::move(*accepted);
}

Code transactional_code(const Exchange& exchange, const Topic& topic, const Error& error) {
  switch (error.code) {
    case Errc::denied:
      return exchange.session().client().authorize(Action::produce, {"topic", topic.name.space, topic.name.local})
                 ? Code::transactional_id_authorization_failed
                 : Code::topic_authorization_failed;
    case Errc::no_transaction:
      return exchange.version() >= kFirstWithAbortable ? Code::transaction_abortable : Code::invalid_txn_state;
    case Errc::busy:  // Older clients try again after the second code, but not after the first.
      return exchange.version() >= kFirstThatEnlists ? Code::concurrent_transactions : Code::not_enough_replicas;
    default:
      return to_code(error, Operation::append);
  }
}

// Only the first copy knows its time. Where that cannot be read, the repeat keeps its own.
void find_append_time(Appends& appends, const TopicPtr& topic, ProduceResponse::Partition& out) {
  const Result<Reader*> reader = appends.exchange().session().reader(topic, out.index);
  if (!reader) return;
  appends.expect();
  (*reader)->set_isolation(Isolation::none);
  (*reader)->read(out.base_offset, 0, [&appends, &out](Result<ReadResult> read) {
    if (read && !read->entries.empty() && read->entries.front()->batch.has_records()) {
      out.append_time = read->entries.front()->batch.max_timestamp;
    }
    appends.arrived();
  });
}

void append(Appends& appends, const NullableString& transactional_id, const TopicPtr& topic, std::string_view bytes,
            ProduceResponse::Partition& out) {
  Exchange& exchange = appends.exchange();
  const Result<Producer*> producer = exchange.session().producer(topic, out.index);
  if (!producer) return refuse(out, producer.error());
  std::optional<KafkaBatch> admitted = admit(exchange, topic, bytes, out);
  if (!admitted) return;
  const bool transactional = admitted->transactional;
  if (transactional && !transactional_id) {
    return refuse(out, Code::transactional_id_authorization_failed, "a transactional batch needs a transactional id");
  }

  auto on_appended = [&appends, &out, topic, transactional](Result<Appended> appended) {
    if (appended) {
      out.base_offset = appended->offsets.begin;
      out.log_start = appended->partition_start;
      if (appended->repeat && out.append_time >= 0) find_append_time(appends, topic, out);
    } else {
      refuse(out, appended.error());
      if (transactional) out.error = transactional_code(appends.exchange(), *topic, appended.error());
      if (out.error == Code::storage_error && appends.exchange().version() < kFirstWithStorageError) {
        out.error = Code::not_leader_or_follower;
      }
    }
    appends.arrived();
  };
  Mark mark = mark_of(*admitted);
  appends.expect();
  if (!transactional) return (*producer)->append(std::move(admitted->batch), std::move(mark), std::move(on_appended));
  (*producer)->append_in({*transactional_id, admitted->producer_id, admitted->producer_epoch},
                         exchange.version() >= kFirstThatEnlists ? Enlistment::make : Enlistment::check,
                         std::move(admitted->batch), std::move(mark), std::move(on_appended));
}

void finish(Appends& appends) {
  appends.response().throttle_ms = to_throttle_ms(appends.exchange().session().client().throttling().publishing);
  appends.exchange().respond(appends.response());
}

// With acks=0, a closed connection is the only sign that a client can get.
void finish_unacknowledged(Appends& appends) {
  Exchange& exchange = appends.exchange();
  std::string reason;
  auto count = appends.counts.begin();
  for (const auto& topic : appends.response().topics) {
    for (const auto& partition : topic.partitions) {
      const std::int64_t records = *count++;
      if (partition.error == Code::none) continue;
      const bool denied = partition.error == Code::topic_authorization_failed ||
                          partition.error == Code::transactional_id_authorization_failed;
      exchange.session().shard().broker.metrics().count_dropped(denied ? Drop::denied : Drop::refused, records);
      if (!reason.empty()) continue;
      const std::string name = topic.name.empty() ? to_hex(std::string(topic.id.begin(), topic.id.end())) : topic.name;
      reason =
          concat("a Produce with acks=0 to partition ", partition.index, " of ", quote(name),
                 " failed: ", partition.message.value_or(concat("Kafka error ", static_cast<int>(partition.error))));
    }
  }
  reason.empty() ? exchange.respond_with_nothing() : exchange.close_connection(std::move(reason));
}

}  // namespace

void serve(Exchange& exchange, ProduceRequest& request) {
  auto& appends = exchange.keep<Appends>();
  appends.when_complete(
      [&appends, acks = request.acks] { acks == 0 ? finish_unacknowledged(appends) : finish(appends); });
  const Code refusal = request.acks < -1 || request.acks > 1 ? Code::invalid_required_acks : Code::none;

  appends.response().topics.reserve(request.topics.size());
  for (ProduceRequest::Topic& topic : request.topics) {
    const FoundTopic found = exchange.version() >= kFirstWithTopicIds ? exchange.session().find(topic.id)
                                                                      : exchange.session().find(topic.name);
    auto& results =
        appends.response().topics.emplace_back(ProduceResponse::Topic{std::move(topic.name), topic.id}).partitions;
    results.reserve(topic.partitions.size());
    for (const auto& [index, records] : topic.partitions) {
      auto& out = results.emplace_back(ProduceResponse::Partition{index, refusal});
      if (request.acks == 0) appends.counts.push_back(count_in(records.bytes, exchange.version()));
      if (out.error == Code::none) out.error = found.check(index);
      if (out.error == Code::none) append(appends, request.transactional_id, found.topic, records.bytes, out);
    }
  }
  appends.arrived();
}

}  // namespace braid::kafka
