#include "admin/entries.h"

#include <algorithm>
#include <array>
#include <ctime>
#include <limits>

#include "braid/pulsar_format.h"
#include "braid/pulsar_positions.h"

namespace braid::admin {
namespace {

constexpr std::int64_t kMaxLong = std::numeric_limits<std::int64_t>::max();
constexpr Timestamp kEndOfYear9999 = 253'402'300'799'999;

// The fields of Pulsar's MessageMetadata that become headers.
enum class Field : std::uint8_t {
  producer_name = 1,
  sequence_id = 2,
  publish_time = 3,
  property = 4,
  key = 6,
  compression = 8,
  batch_size = 11,
  event_time = 12,
  encryption_keys = 13,
  schema_version = 16,
  key_is_base64 = 17,
  ordering_key = 18,
  deliver_at = 19,
  null_value = 25,
};

// A protobuf message that the broker has checked or written.
class Fields {
 public:
  explicit Fields(std::string_view bytes) {
    for (ByteReader in(bytes); !in.empty();) {
      const std::uint64_t tag = in.varint();
      const std::uint64_t type = tag & 7;
      if (type == 0) {
        numbers_[tag >> 3] = static_cast<std::int64_t>(in.varint());
      } else if (type == 2) {
        texts_[tag >> 3].push_back(in.sized());
      } else {
        in.bytes(type == 1 ? 8 : 4);
      }
    }
  }

  std::int64_t number(Field field) const {
    const auto found = numbers_.find(static_cast<std::uint64_t>(field));
    return found == numbers_.end() ? 0 : found->second;
  }
  std::span<const std::string_view> texts(Field field) const {
    const auto found = texts_.find(static_cast<std::uint64_t>(field));
    return found == texts_.end() ? std::span<const std::string_view>() : found->second;
  }
  std::optional<std::string_view> text(Field field) const {
    return texts(field).empty() ? std::nullopt : std::optional(texts(field).back());
  }

 private:
  std::map<std::uint64_t, std::int64_t> numbers_;
  std::map<std::uint64_t, std::vector<std::string_view>> texts_;
};

bool is_printable(char c) { return c >= ' ' && c <= '~'; }

std::string printable(std::string_view text) {
  std::string safe(text);
  std::ranges::replace_if(safe, std::not_fn(is_printable), '?');
  return safe;
}

Json properties_of(const Fields& metadata) {
  constexpr Field kName{1};
  constexpr Field kValue{2};
  std::map<std::string, std::string_view> properties;
  for (const std::string_view bytes : metadata.texts(Field::property)) {
    const Fields pair(bytes);
    properties[std::string(pair.text(kName).value_or(""))] = pair.text(kValue).value_or("");
  }
  return properties;
}

void add_headers(const Fields& metadata, HttpResponse& response) {
  const auto add = [&response](std::string_view name, std::string value) {
    response.headers.emplace_back(concat("X-Pulsar-", name), std::move(value));
  };
  const auto add_time = [&](std::string_view name, Field field) {
    if (metadata.number(field) > 0) add(name, date_of(metadata.number(field)));
  };
  add("PROPERTY", properties_of(metadata).ascii());
  add_time("publish-time", Field::publish_time);
  add_time("event-time", Field::event_time);
  add_time("deliver-at-time", Field::deliver_at);
  add("producer-name", printable(metadata.text(Field::producer_name).value_or("")));
  add("sequence-id", concat(metadata.number(Field::sequence_id)));
  if (const auto key = metadata.text(Field::key)) {
    const bool encoded = metadata.number(Field::key_is_base64) != 0;
    const bool fits = std::ranges::all_of(*key, is_printable) && !key->starts_with(' ') && !key->ends_with(' ');
    add("partition-key", fits || encoded ? printable(*key) : to_base64(*key));
    if (encoded || !fits) add("partition-key-b64-encoded", "true");
  }
  if (const auto key = metadata.text(Field::ordering_key)) add("Base64-ordering-key", to_base64(*key));
  if (const auto version = metadata.text(Field::schema_version)) {
    add("Base64-schema-version-b64encoded", to_base64(*version));
  }
  if (metadata.number(Field::null_value) != 0) add("null-value", "true");
  add("Is-Encrypted", metadata.text(Field::encryption_keys) ? "true" : "false");
}

std::string_view payload_of(std::string_view message) {
  const std::string_view metadata = pulsar_metadata_of(message);
  return message.substr(static_cast<std::size_t>(metadata.end() - message.begin()));
}

// Java's client spells it the first way, and the REST reference the second.
bool is_excluded(const JsonInput& id) {
  const auto excluded = id.find("excluded") ? id.find("excluded") : id.find("isExcluded");
  return excluded && excluded->boolean();
}

// The offset before what a message id names, or the one after it.
void find_edge(Call& call, const Place& place, const JsonInput& id, bool after, Callback<void(Offset)> next) {
  const EntryId named{id.at("ledgerId").integer(-1, kMaxLong), id.at("entryId").integer(-1, kMaxLong)};
  if (named.ledger == kMaxLong) return next(kLatest);
  if (named.ledger < 0) return next(kEarliest);
  const auto index = id.find("batchIndex");
  const std::int64_t batch_index = index ? index->integer(-1, std::numeric_limits<std::int32_t>::max()) : -1;
  locate(call.reader(place.topic, place.index), named,
         call.then<OffsetRange>([batch_index, after, next = std::move(next)](OffsetRange offsets) {
           if (batch_index < 0 || offsets.size() == 1) return next(after ? offsets.end : offsets.begin);
           next(std::min(offsets.begin + batch_index + (after ? 1 : 0), offsets.end));
         }));
}

}  // namespace

std::string date_of(Timestamp time) {
  time = std::clamp<Timestamp>(time, 0, kEndOfYear9999);
  const std::time_t seconds = time / 1000;
  std::tm parts{};
  gmtime_r(&seconds, &parts);
  std::array<char, 32> text{};
  const std::size_t size = std::strftime(text.data(), text.size(), "%Y-%m-%dT%H:%M:%S", &parts);
  return concat(std::string_view(text.data(), size), '.', std::to_string(1000 + time % 1000).substr(1), 'Z');
}

Json message_id(const Place& place, EntryId id, std::int32_t batch_index) {
  return Json::object({{"ledgerId", id.ledger},
                       {"entryId", id.entry},
                       {"partitionIndex", place.partition_index()},
                       {"batchIndex", batch_index}});
}

HttpResponse message_response(const EntryPtr& entry, const std::vector<OffsetRange>& offsets) {
  const Batch& batch = entry->batch;
  const bool chunked = batch.format == Format::pulsar_chunks;
  const SharedBytes own = chunked ? pulsar_chunks_of(batch).front() : batch.body;
  const bool foreign = !chunked && batch.format != Format::pulsar;
  const SharedBytes first = foreign ? require(to_pulsar_excerpt(entry, offsets)) : own;
  const Fields metadata(pulsar_metadata_of(first.view()));

  HttpResponse response{.content_type = "application/octet-stream"};
  response.headers = {{"X-Pulsar-Message-ID", concat(entry->id.ledger, ':', entry->id.entry)},
                      {"X-Pulsar-Broker-Entry-METADATA-index", concat(offsets.back().end - 1)}};
  add_headers(metadata, response);
  if (metadata.text(Field::encryption_keys)) {
    for (const SharedBytes& part : chunked ? pulsar_chunks_of(batch) : std::vector{own}) {
      response.body += payload_of(part.view());
    }
  } else if (chunked || (!foreign && !pulsar_outline_of(*entry).is_batch)) {
    response.body = require(decode(entry))->all().front().value.value_or("");
  } else {
    const bool as_stored =
        metadata.number(Field::compression) == 0 && batch.missing == 0 && offsets == std::vector{entry->offsets()};
    const SharedBytes framed = foreign || as_stored ? first : require(to_pulsar_excerpt(entry, offsets));
    const Fields framing(pulsar_metadata_of(framed.view()));
    if (framing.number(Field::compression) != 0) {
      fail(HttpStatus::precondition_failed, "the batch has over ", kDefaultMaxMessageBytes,
           " bytes; read it with a client");
    }
    response.headers.emplace_back("X-Pulsar-num-batch-message", concat(framing.number(Field::batch_size)));
    response.body = payload_of(framed.view());
  }
  return response;
}

void read_entry(Call& call, Reader& reader, Offset offset, Callback<void(const EntryPtr&)> next) {
  reader.set_isolation(Isolation::none);
  reader.read(offset, 0, call.on_result<ReadResult>([next = std::move(next)](const Result<ReadResult>& read) {
    if (!read.is(Errc::out_of_range)) require(read);
    next(read && !read->entries.empty() ? read->entries.front() : EntryPtr());
  }));
}

void find_start(Call& call, const Place& place, const JsonInput& id, Callback<void(Offset)> next) {
  find_edge(call, place, id, is_excluded(id), std::move(next));
}

void find_end(Call& call, const Place& place, const JsonInput& id, Callback<void(Offset)> next) {
  // Another partition's id would round up to the end of this one.
  const EntryId named{id.at("ledgerId").integer(-1, kMaxLong), id.at("entryId").integer(-1, kMaxLong)};
  const auto partition = id.find("partitionIndex");
  if (const std::int64_t index = partition ? partition->integer(-1, kMaxLong) : -1;
      index >= 0 && index != place.index) {
    fail(HttpStatus::precondition_failed, "the message id is of partition ", index, ", not ", place.index);
  }
  Reader& reader = call.reader(place.topic, place.index);
  reader.set_isolation(Isolation::none);
  reader.find_entry(entry_of(named), call.then<EntryPtr>([&call, place, id, named,
                                                          next = std::move(next)](const EntryPtr& entry) mutable {
    if (!entry && named.ledger >= 0 && named.ledger != kMaxLong) {
      fail(HttpStatus::precondition_failed, "the partition has no message at or after ", named.ledger, ':',
           named.entry);
    }
    find_edge(call, place, id, !is_excluded(id), std::move(next));
  }));
}

}  // namespace braid::admin
