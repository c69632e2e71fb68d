#include "records/decode.h"

#include <memory>
#include <mutex>

#include "braid/text.h"
#include "records/headers.h"

namespace braid::records {
namespace {

Status decode_batch(const Batch& batch, DecodedRecords& out) {
  if (batch.count > 0 && !batch.has_records()) return {};
  switch (batch.format) {
    case Format::braid:
      return decode_braid_batch(batch, out);
    case Format::kafka:
      return decode_kafka_batch(batch, out);
    case Format::pulsar:
      return decode_pulsar_message(batch, out);
    case Format::pulsar_chunks:
      return decode_pulsar_chunks(batch, out);
  }
  return Error{Errc::unsupported,
               concat("entry format ", static_cast<int>(batch.format), " is unknown to this release of Braid")};
}

Status check_offsets(const Entry& entry, std::span<const Record> all) {
  const std::uint32_t expected = entry.batch.count - entry.batch.missing;
  if (all.size() != expected) return Error{Errc::corrupt, concat("it holds ", all.size(), " records, not ", expected)};
  if (all.empty() || all.back().offset < entry.end_offset()) return {};
  return Error{Errc::corrupt, concat("it holds a record at offset ", all.back().offset, ", past its end")};
}

}  // namespace

const Record* DecodedRecords::at(Offset offset) const {
  if (offset < first_offset_) return nullptr;
  const auto index = static_cast<std::size_t>(offset - first_offset_);
  if (index < records_.size() && records_[index].offset == offset) return &records_[index];
  const auto found = std::ranges::lower_bound(records_, offset, {}, &Record::offset);
  return found != records_.end() && found->offset == offset ? &*found : nullptr;
}

void DecodedRecords::seal(Format format) {
  std::span<Header> rest = headers_;
  for (const HeaderRun& run : header_runs_) {
    Record& record = records_[run.record];
    record.headers = format == Format::braid ? rest.first(run.count) : lift_flat_fields(rest.first(run.count), record);
    rest = rest.subspan(run.count);
  }
}

Status check_record_count(std::int64_t count) {
  if (count < 1) return Error{Errc::invalid_argument, concat("a batch needs at least one record, not ", count)};
  if (count <= kMaxBatchRecords) return {};
  return Error{Errc::too_large, concat("a batch of ", count, " records is past the limit of ", kMaxBatchRecords)};
}

Error too_many_headers() {
  return {Errc::too_large, concat("the batch holds more than ", kMaxBatchHeaders, " headers; send smaller batches")};
}

}  // namespace braid::records

namespace braid {

Result<RecordsPtr> decode(const EntryPtr& entry) {
  const std::lock_guard lock(entry->memo.mutex);
  if (RecordsPtr shared = entry->memo.records.lock()) return shared;

  auto decoded = std::make_shared<records::DecodedRecords>(*entry);
  Status status = records::decode_batch(entry->batch, *decoded);
  if (status) status = records::check_offsets(*entry, decoded->all());
  if (!status) {
    // What would be a writer's mistake is damage once it is stored.
    return Error{status.is(Errc::invalid_argument) ? Errc::corrupt : status.error().code,
                 concat("cannot decode the entry at offset ", entry->first_offset, ": ", status.error().message)};
  }
  decoded->seal(entry->batch.format);
  entry->memo.records = decoded;
  return RecordsPtr(std::move(decoded));
}

Result<Batch> thin(const EntryPtr& entry, const std::vector<bool>& keep) {
  const Batch& whole = entry->batch;
  if (keep.size() != whole.count - whole.missing) {
    return Error{Errc::invalid_argument, concat("the entry at offset ", entry->first_offset, " holds ",
                                                whole.count - whole.missing, " records, not ", keep.size())};
  }
  const auto kept_count = static_cast<std::uint32_t>(std::count(keep.begin(), keep.end(), true));
  Batch batch{.count = whole.count,
              .min_timestamp = whole.min_timestamp,
              .max_timestamp = whole.max_timestamp,
              .missing = whole.count - kept_count};
  if (kept_count == 0) return batch;
  if (kept_count == keep.size()) return whole;

  const Result<RecordsPtr> decoded = decode(entry);
  if (!decoded) return decoded.error();
  std::vector<Record> kept;
  kept.reserve(kept_count);
  records::Tally tally;
  for (std::size_t i = 0; i < keep.size(); ++i) {
    if (!keep[i]) continue;
    const Record& record = kept.emplace_back((*decoded)->all()[i]);
    tally.add_record(record.timestamp);
    batch.has_retained = batch.has_retained || record.retain;
  }
  batch.format = whole.format;
  batch.has_priorities = whole.has_priorities;
  batch.has_deadlines = whole.has_deadlines;
  batch.min_timestamp = tally.min_timestamp;
  batch.max_timestamp = tally.max_timestamp;
  batch.transaction = whole.transaction;

  if (whole.format == Format::braid) {
    batch.body = records::thin_braid_batch(*entry, kept);
  } else if (whole.format == Format::kafka) {
    Result<SharedBytes> body = records::thin_kafka_batch(*entry, keep, batch.max_timestamp);
    if (!body) return body.error();
    batch.body = std::move(*body);
  } else {
    Result<std::optional<SharedBytes>> body = records::thin_pulsar_message(*entry, kept);
    if (!body) return body.error();
    if (!*body) return whole;
    batch.body = std::move(**body);
  }
  return batch;
}

}  // namespace braid
