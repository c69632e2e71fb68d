// Shows an operator a record as a fetch gives it, by reading it back from the batch that a fetch would send.
#include <array>
#include <optional>
#include <utility>

#include "braid/kafka_format.h"
#include "braid/operations.h"
#include "braid/schema_bridge.h"
#include "braid/text.h"
#include "kafka/apis.h"
#include "kafka/names.h"

namespace braid::kafka {
namespace {

constexpr std::int16_t kLogAppendTime = 0x08;
// In the order of KafkaCodec.
constexpr std::array<std::string_view, 5> kCodecNames = {"none", "gzip", "snappy", "lz4", "zstd"};

RecordView withheld(std::string reason) { return {.withheld = std::move(reason)}; }

Result<std::string> uncompressed_batch(EntryPtr entry) {
  if (kafka_codec_of(entry->batch) != KafkaCodec::none) {
    auto plain = std::make_shared<Entry>(*entry);
    if (const Status opened = rewrite_kafka_batch(plain->batch, KafkaCodec::none, std::nullopt); !opened) {
      return opened.error();
    }
    entry = std::move(plain);
  }
  const Result<KafkaBytes> bytes = to_kafka_batch(entry);
  if (!bytes) return bytes.error();
  return concat(bytes->head, bytes->tail.view());
}

std::optional<std::string> read_nullable(ByteReader& in) {
  const std::int64_t size = in.zigzag();
  if (size < 0) return std::nullopt;
  return std::string(in.bytes(static_cast<std::size_t>(size)));
}

// Returns false if the batch has no record at `offset`.
bool add_record(std::string_view batch, Offset offset, RecordView& view) {
  ByteReader in(batch);
  const auto base_offset = in.read<Offset>();
  in.bytes(13);  // Length, leader epoch, magic and checksum.
  const bool append_time = (in.read<std::int16_t>() & kLogAppendTime) != 0;
  in.bytes(4);  // The last offset delta.
  const auto first_time = in.read<std::uint64_t>();
  const auto max_time = in.read<Timestamp>();
  in.bytes(14);  // Producer id, epoch and sequence.
  for (auto left = in.read<std::int32_t>(); left > 0 && in.ok(); --left) {
    ByteReader record(in.bytes(static_cast<std::size_t>(in.zigzag())));
    record.bytes(1);
    const auto create_time = static_cast<Timestamp>(first_time + static_cast<std::uint64_t>(record.zigzag()));
    if (record.zigzag() != offset - base_offset) continue;
    view.fields.emplace_back("timestamp", concat(append_time ? max_time : create_time));
    view.fields.emplace_back("timestamp type", append_time ? "LogAppendTime" : "CreateTime");
    if (std::optional<std::string> key = read_nullable(record)) view.fields.emplace_back("key", std::move(*key));
    view.payload = read_nullable(record);
    for (std::int64_t headers = record.zigzag(); headers > 0 && record.ok(); --headers) {
      std::string name = read_nullable(record).value_or("");
      view.headers.emplace_back(std::move(name), read_nullable(record).value_or(""));
    }
    return record.ok();
  }
  return false;
}

RecordView view_of(Client& client, const Topic& topic, PartitionIndex partition, const EntryPtr& stored,
                   Offset offset) {
  if (!topic.name.private_to.empty()) return withheld(concat("the topic is private to ", topic.name.private_to));
  if (stored->batch.transaction.is_marker()) return withheld("it is a transaction's marker, which consumers pass over");
  const EntryPtr entry = recast_for_kafka(client.schemas(), topic, stored);
  const Result<std::string> batch = uncompressed_batch(entry);
  if (!batch) return withheld(batch.error().message);
  RecordView view{.fields = {{"topic", to_kafka_name(topic.name, topic.name.space)},
                             {"partition", concat(partition)},
                             {"offset", concat(offset)}}};
  if (!add_record(*batch, offset, view)) return withheld("there is no record at this offset");
  view.fields.emplace_back("compression", kCodecNames.at(static_cast<std::size_t>(kafka_codec_of(entry->batch))));
  return view;
}

}  // namespace

void start_log(Shard& shard) {
  shard.broker.operator_hooks().set_viewer([&broker = shard.broker](const Identity& identity, const TopicPtr& topic,
                                                                    PartitionIndex partition, const EntryPtr& entry,
                                                                    Offset offset) {
    return view_of(*broker.connect(identity, nullptr), *topic, partition, entry, offset);
  });
}

}  // namespace braid::kafka
