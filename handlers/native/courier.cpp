#include "native/courier.h"

#include <algorithm>

#include "braid/logging.h"
#include "braid/pulsar_format.h"
#include "braid/pulsar_names.h"
#include "braid/schema_bridge.h"
#include "braid/text.h"
#include "native/positions.h"

namespace braid::native {
namespace {

std::int64_t count_of(const std::vector<OffsetRange>& offsets) {
  std::int64_t count = 0;
  for (const OffsetRange& range : offsets) count += range.size();
  return count;
}

// Those of `wanted` that have a record in `part`.
Result<std::vector<OffsetRange>> offsets_in(const EntryPtr& part, const std::vector<OffsetRange>& wanted) {
  if (part->batch.missing == 0) return wanted;
  const Result<RecordsPtr> records = decode(part);
  if (!records) return records.error();
  OffsetSet found;
  for (const Record& record : (*records)->all()) {
    const auto range = std::ranges::upper_bound(wanted, record.offset, {}, &OffsetRange::end);
    if (range != wanted.end() && range->begin <= record.offset) found.add({record.offset, record.offset + 1});
  }
  return found.within();
}

}  // namespace

Courier::Courier(Link& link, Acknowledger& acknowledger, Terms terms)
    : link_(link), acknowledger_(acknowledger), terms_(std::move(terms)) {
  if (link.traits.needs_whole_batches() && terms_.durable && !terms_.shared) acknowledger_.distrust_old_ack_sets();
}

Courier::Tally Courier::deliver(std::span<Delivery> deliveries, std::optional<std::uint64_t> epoch) {
  epoch_ = epoch;
  for (const Delivery& delivery : deliveries) deliver(delivery);
  return std::exchange(tally_, {});
}

void Courier::deliver(const Delivery& delivery) {
  const Entry& entry = *delivery.entry;
  const std::int64_t records = count_of(delivery.offsets);
  Frames frames;
  if (const Status converted = convert(delivery, frames); !converted) {
    return withhold(delivery, records, converted.error().message);
  }
  for (const Frame& frame : frames.all) {
    if (client_can_take(frame)) continue;
    return withhold(delivery, records, concat("its ", frame.message.size(), " bytes exceed native.max_message_bytes"));
  }

  if (frames.rearranged) acknowledger_.note_rearranged(entry.id, std::move(frames.breaks));
  if (terms_.shared) acknowledger_.note_share(entry.id, records < entry.batch.count ? delivery.offsets : Offsets());
  tally_.messages += records;
  tally_.extra_permits += frames.extra_permits;
  for (Frame& frame : frames.all) {
    acknowledger_.note_delivered(frame.id, offsets_named(frame.id, entry.offsets()));
    tally_.bytes += std::ssize(frame.message);
    const MessageHeader header{
        .consumer = terms_.consumer,
        .id = {frame.id, terms_.partition.wire_index()},
        // As in Pulsar. Elsewhere a client past its dead-letter limit would ask for redelivery without end.
        .redeliveries = terms_.shared ? delivery.redeliveries : 0,
        .ack_set = std::move(frame.ack_set),
        .epoch = epoch_,
        .described = link_.traits.takes_entry_metadata
                         ? std::optional(EntryMetadata{entry.append_time, frame.last_offset})
                         : std::nullopt,
    };
    link_.replies.message(header, std::move(frame.message));
  }
}

// A Pulsar batch has one schema version, so a foreign entry with several goes in parts.
Status Courier::convert(const Delivery& delivery, Frames& frames) const {
  const EntryPtr& entry = delivery.entry;
  const bool foreign = entry->batch.format != Format::pulsar && entry->batch.format != Format::pulsar_chunks;
  const std::vector<EntryPtr> parts =
      foreign ? recast_for_pulsar(link_.client->schemas(), *delivery.topic, entry) : std::vector<EntryPtr>();
  // Closing gaps changes the offsets that a client works out, so it is left until the records have come back.
  const bool may_renumber = delivery.seen_before || (parts.size() <= 1 && delivery.offsets.size() == 1);
  if (parts.empty()) return add_frames(entry, delivery.offsets, foreign, may_renumber, frames);
  for (const EntryPtr& part : parts) {
    const Result<Offsets> offsets = offsets_in(part, delivery.offsets);
    if (!offsets) return offsets.error();
    if (offsets->empty()) continue;
    if (Status added = add_frames(part, *offsets, true, may_renumber, frames); !added) return added;
    frames.breaks.push_back(offsets->back().end);
  }
  if (!frames.breaks.empty()) frames.breaks.pop_back();
  frames.rearranged |= !terms_.shared && parts.size() > 1 && !link_.traits.needs_whole_batches();
  return {};
}

Status Courier::add_frames(const EntryPtr& entry, const Offsets& offsets, bool foreign, bool may_renumber,
                           Frames& frames) const {
  const Batch& batch = entry->batch;
  const Offset last = entry->end_offset() - 1;
  if (batch.format == Format::pulsar_chunks) {
    for (SharedBytes& chunk : pulsar_chunks_of(batch)) frames.all.push_back({entry->id, last, std::move(chunk)});
    frames.extra_permits += std::ssize(frames.all) - 1;
    return {};
  }

  const std::int64_t left_out = batch.count - count_of(offsets);
  if (left_out > 0 && terms_.shared && (foreign || (link_.traits.needs_whole_batches() && batch.missing > 0))) {
    return add_singles(entry, offsets, frames);
  }
  if (left_out > 0 && may_renumber && link_.traits.needs_whole_batches() && terms_.durable &&
      (batch.missing > 0 || terms_.compacted)) {
    if (Result<SharedBytes> excerpt = to_pulsar_excerpt(entry, offsets)) {
      frames.all.push_back({entry->id, offsets.back().end - 1, std::move(*excerpt)});
      frames.rearranged = true;
      return {};
    }
  }
  Result<SharedBytes> message = to_pulsar_message(entry);
  if (!message) return message.error();
  frames.all.push_back(
      {entry->id, last, std::move(*message), left_out > 0 ? ack_set_for(entry->offsets(), offsets) : AckSet()});
  // This client returns a permit for the indexes that it skips, which the core did not charge.
  if (link_.traits.is_cpp) frames.extra_permits += left_out;
  return {};
}

// Acknowledging the entry's own id would take in the records that other consumers have.
Status Courier::add_singles(const EntryPtr& entry, const Offsets& offsets, Frames& frames) {
  Result<std::vector<SharedBytes>> singles = to_pulsar_singles(entry, offsets);
  if (!singles) return singles.error();
  auto single = singles->begin();
  for (const OffsetRange& range : offsets) {
    for (Offset offset = range.begin; offset < range.end; ++offset) {
      const auto index = static_cast<std::uint32_t>(offset - entry->first_offset);
      frames.all.push_back({id_of_record(entry->id, index), offset, std::move(*single++)});
    }
  }
  return {};
}

bool Courier::client_can_take(const Frame& frame) const {
  const std::size_t limit = link_.options.max_message_bytes;
  const std::string_view message = frame.message.view();
  if (!link_.traits.is_cpp) return MessageHeader::max_bytes(frame.ack_set) + message.size() <= limit + kFramePadding;
  if (message.size() <= limit) return true;
  // This client takes frames of any size, but acknowledges a compressed payload past the limit as corrupt.
  const std::string_view metadata = pulsar_metadata_of(message);
  const auto payload_bytes = static_cast<std::size_t>(message.end() - metadata.end());
  return payload_bytes <= limit || !Fields(metadata).has_number(field::Metadata::kCompression);
}

// Sending the entry would cost the client its connection each time, so it is kept back and later ones go on.
void Courier::withhold(const Delivery& delivery, std::int64_t records, std::string_view reason) {
  const Entry& entry = *delivery.entry;
  write_log(LogLevel::warning, concat("native: offsets ", entry.first_offset, " to ", entry.end_offset() - 1, " of ",
                                      quote(pulsar_name(delivery.topic->name)), " partition ", delivery.partition,
                                      " cannot be sent to subscription ", quote(terms_.subscription),
                                      " and stay unacknowledged: ", reason));
  acknowledger_.note_withheld(entry.offsets());
  tally_.extra_permits -= records;
}

}  // namespace braid::native
