#include "native/websocket/message_id.h"

#include <algorithm>
#include <protozero/pbf_writer.hpp>

#include "braid/pulsar_positions.h"
#include "braid/text.h"
#include "native/fields.h"

namespace braid::native::websocket {
namespace {

using F = field::MessageId;
constexpr FieldNumber kBatchSize = 6;

std::int32_t index_in(const Fields& fields, FieldNumber field) {
  return std::max(static_cast<std::int32_t>(fields.number(field, ~std::uint64_t{0})), -1);
}

}  // namespace

MessageId id_of_entry(const Topic& topic, PartitionIndex partition, EntryId entry) {
  return {topic.partitioned ? static_cast<std::int32_t>(partition) : -1, entry};
}

std::string encode(const MessageId& id) {
  std::string bytes;
  protozero::pbf_writer writer(bytes);
  writer.add_int64(F::kLedger, id.entry.ledger);
  writer.add_int64(F::kEntry, id.entry.entry);
  if (id.partition >= 0) writer.add_int32(F::kPartition, id.partition);
  if (id.batch_index >= 0) writer.add_int32(F::kBatchIndex, id.batch_index);
  writer.add_int32(kBatchSize, id.batch_size);
  return to_base64(bytes);
}

Result<MessageId> parse_message_id(std::string_view text) {
  const auto refusal = [text](std::string_view cause) {
    return Error{Errc::invalid_argument, concat("messageId ", quote(text), " is no message id: ", cause)};
  };
  const std::optional<std::string> bytes = from_base64(text);
  if (!bytes) return refusal("it is not base64");
  try {
    const Fields fields(*bytes);
    return MessageId{
        index_in(fields, F::kPartition),
        {static_cast<LedgerId>(fields.number(F::kLedger)), static_cast<std::int64_t>(fields.number(F::kEntry))},
        index_in(fields, F::kBatchIndex)};
  } catch (const Malformed& fault) {
    return refusal(fault.what());
  }
}

void find_offsets(Reader& reader, const MessageId& id, Done<OffsetRange> done) {
  locate(reader, id.entry, [index = id.batch_index, done = std::move(done)](Result<OffsetRange> all) {
    if (!all || index < 0) return done(std::move(all));
    done(OffsetRange{std::min(all->begin + index, all->end), std::min(all->begin + index + 1, all->end)});
  });
}

}  // namespace braid::native::websocket
