#include "native/websocket/topic_writer.h"

#include <bit>
#include <limits>
#include <protozero/pbf_writer.hpp>

#include "braid/hash.h"
#include "braid/pulsar_format.h"
#include "braid/tenancy.h"
#include "braid/text.h"

namespace braid::native::websocket {
namespace {

// Java hashes a string's UTF-16 units.
std::uint32_t java_string_hash(std::string_view utf8) {
  std::uint32_t hash = 0;
  for (ByteReader in(utf8); !in.empty();) {
    const auto lead = in.read<std::uint8_t>();
    const int length = std::countl_one(lead);  // 0 for ASCII.
    std::uint32_t point = lead & (0x7fU >> length);
    for (int i = 1; i < length; ++i) point = point << 6 | (in.read<std::uint8_t>() & 0x3fU);
    if (point >= 0x10000) {
      hash = hash * 31 + 0xd800 + ((point - 0x10000) >> 10);
      point = 0xdc00 + (point & 0x3ff);
    }
    hash = hash * 31 + point;
  }
  return hash;
}

Result<Batch> to_batch(const Message& message, const std::string& producer, std::int64_t sequence, Timestamp now) {
  using F = MetadataField;
  std::string metadata;
  protozero::pbf_writer writer(metadata);
  writer.add_string(F::kProducer, producer);
  writer.add_int64(F::kSequence, sequence);
  writer.add_int64(F::kPublishTime, now);
  for (const auto& [name, value] : message.properties) {
    protozero::pbf_writer property(writer, F::kProperty);
    property.add_string(F::kPropertyName, name);
    property.add_string(F::kPropertyValue, value);
  }
  if (message.key) writer.add_string(F::kKey, *message.key);
  writer.add_uint64(F::kUncompressedSize, message.payload.size());
  if (message.event_time > 0) writer.add_int64(F::kEventTime, message.event_time);
  if (message.key_is_base64) writer.add_bool(F::kKeyIsBase64, true);
  if (message.ordering_key) writer.add_bytes(F::kOrderingKey, std::string(*message.ordering_key));
  if (message.deliver_at > 0) writer.add_int64(F::kDeliverAt, message.deliver_at);
  if (metadata.size() > kMessageOverheadBytes) {
    return Error{Errc::too_large, concat("the key and properties take over ", kMessageOverheadBytes, " bytes")};
  }

  std::string bytes;
  ByteWriter(bytes).write<std::uint32_t>(static_cast<std::uint32_t>(metadata.size()));
  bytes.append(metadata).append(message.payload);
  return accept_pulsar_message(SharedBytes(std::move(bytes)));
}

}  // namespace

TopicWriter::TopicWriter(Broker& broker, Client& client, PulsarTopic topic, ProducerRequest request, bool deduplicates)
    : broker_(broker),
      client_(client),
      topic_(std::move(topic)),
      request_(std::move(request)),
      name_(request_.name.empty() ? concat("braid-", broker.unique_id()) : request_.name),
      deduplicates_by_default_(deduplicates),
      turn_(murmur3(name_)) {}

bool TopicWriter::refresh() {
  // If it is gone, the next append says so.
  if (Result<TopicPtr> current = client_.find_topic(topic_.topic->id)) topic_.topic = std::move(*current);
  return claimed_ == partitions();
}

void TopicWriter::prepare(Done<> done) {
  struct Progress {
    PartitionIndex left = 0;
    Status outcome;
    Done<> done;
  };
  const PartitionIndex first = std::exchange(claimed_, partitions());
  const auto progress = std::make_shared<Progress>(Progress{claimed_ - first, {}, std::move(done)});
  for (PartitionIndex partition = first; partition < claimed_; ++partition) {
    claim(topic_.partition.value_or(partition), [progress](Status outcome) {
      if (!outcome) progress->outcome = std::move(outcome);
      if (--progress->left == 0) progress->done(progress->outcome);
    });
  }
}

void TopicWriter::claim(PartitionIndex partition, Done<> done) {
  Result<std::unique_ptr<Producer>> producer = client_.producer(topic_.topic, partition);
  if (!producer) return done(producer.error());
  Lane& lane = lanes_[partition];
  lane.producer = std::move(*producer);
  lane.last_sequence = request_.initial_sequence.value_or(-1);

  auto on_decided = [this, &lane, done = std::move(done)](Result<std::optional<std::uint64_t>> epoch) mutable {
    if (!epoch) return done(epoch.error());
    if (request_.name.empty() || request_.initial_sequence) return done({});
    lane.producer->last_sequence(name_, [&lane, done = std::move(done)](Result<std::int64_t> last) {
      if (!last) return done(last.error());
      lane.last_sequence = *last;
      done({});
    });
  };
  const auto on_displaced = [&lane] {
    lane.displaced = true;
    lane.yield_if_due();
  };
  lane.claim = std::make_unique<ProducerClaim>(
      broker_, *topic_.topic, partition,
      ProducerTerms{.name = name_, .named_by_user = !request_.name.empty(), .address = request_.address},
      ProducerClaim::Events{.on_decided = std::move(on_decided), .on_displaced = on_displaced});
}

// A made-up name is never used again, so its messages cannot be repeats.
bool TopicWriter::deduplicates() const {
  if (request_.name.empty() || is_non_persistent(topic_.topic->name)) return false;
  const std::optional<std::int64_t> policy = client_.tenancy().policy_in_force(*topic_.topic).deduplication;
  return policy ? *policy != 0 : deduplicates_by_default_;
}

PartitionIndex TopicWriter::route(const Message& message) {
  if (topic_.partition) return *topic_.partition;
  if (!message.key) return static_cast<PartitionIndex>((request_.round_robin ? turn_++ : turn_) % partitions());
  const std::uint32_t hash = request_.murmur ? murmur3(*message.key) : java_string_hash(*message.key);
  return (hash & 0x7fff'ffffU) % partitions();
}

void TopicWriter::write(const Message& message, Done<MessageId> done) {
  const PartitionIndex partition = route(message);
  Lane& lane = lanes_.at(partition);
  if (lane.displaced) return done(Error{Errc::fenced, "an exclusive producer has taken the topic over"});
  if (lane.last_sequence == std::numeric_limits<std::int64_t>::max()) {
    return done(Error{Errc::limit_reached, concat("the producer ", quote(name_), " has used the last sequence id")});
  }
  const std::int64_t sequence = ++lane.last_sequence;
  Result<Batch> batch = to_batch(message, name_, sequence, broker_.loop().now());
  if (!batch) return done(batch.error());

  Mark mark;
  if (deduplicates()) {
    mark = {.kind = Mark::Kind::rising, .producer = name_, .first_sequence = sequence, .last_sequence = sequence};
  }
  ++lane.appending;
  lane.producer->append(std::move(*batch), std::move(mark),
                        [this, &lane, partition, done = std::move(done)](Result<Appended> appended) {
                          --lane.appending;
                          lane.yield_if_due();
                          appended ? done(id_of_entry(*topic_.topic, partition, appended->id)) : done(appended.error());
                        });
}

}  // namespace braid::native::websocket
