#include "braid/schema_bridge.h"

#include <algorithm>
#include <map>
#include <protozero/pbf_reader.hpp>
#include <protozero/pbf_writer.hpp>

#include "braid/logging.h"
#include "braid/pulsar_format.h"
#include "braid/pulsar_schemas.h"
#include "braid/text.h"
#include "records/decode.h"
#include "records/pulsar_wire.h"

namespace braid {
namespace {

// Confluent's prefix is a zero, and the schema's id in 4 bytes.
constexpr std::size_t kPrefixBytes = 5;
constexpr std::uint32_t kSchemaVersionField = 16;  // In MessageMetadata.

// Confluent's serializers write a schema of plain bytes without Avro's length, and Pulsar's with it.
bool both_write_alike(const Schema& schema) {
  return schema.language == SchemaLanguage::avro && schema.encoding.empty() && schema.text != R"("bytes")" &&
         schema.text != R"({"type":"bytes"})";
}

bool is_pulsar(Format format) { return format == Format::pulsar || format == Format::pulsar_chunks; }

std::shared_ptr<Entry> with_body(const Entry& entry, Format format, SharedBytes body, std::size_t records) {
  auto changed = std::make_shared<Entry>(entry);
  changed->batch.format = format;
  changed->batch.body = std::move(body);
  changed->batch.missing = entry.batch.count - static_cast<std::uint32_t>(records);
  return changed;
}

// Braid's own format keeps every field, and both writers take it.
EntryPtr with_records(const Entry& entry, std::span<const Record> kept) {
  if (kept.size() < entry.batch.count) {
    return with_body(entry, Format::braid, records::thin_braid_batch(entry, kept), kept.size());
  }
  BatchBuilder builder;
  for (const Record& record : kept) builder.add(record);
  return with_body(entry, Format::braid, builder.finish().body, kept.size());
}

struct Run {
  const SchemaVersion* version = nullptr;
  std::size_t size = 0;
};

// Takes the prefixes off, and says which records had the same.
std::vector<Run> strip_prefixes(std::span<Record> all, const std::map<SchemaId, SchemaVersionPtr>& versions) {
  std::vector<Run> runs(1);
  bool has_value = false;
  for (Record& record : all) {
    // A null value is null under every schema.
    if (record.value) {
      ByteReader value(*record.value);
      const auto found = value.read<std::uint8_t>() == 0 ? versions.find(value.read<SchemaId>()) : versions.end();
      const SchemaVersion* version = value.ok() && found != versions.end() ? found->second.get() : nullptr;
      if (version != nullptr) record.value = value.rest();
      if (has_value && version != runs.back().version) runs.emplace_back();
      runs.back().version = version;
      has_value = true;
    }
    ++runs.back().size;
  }
  return runs;
}

SharedBytes with_schema_version(const SharedBytes& message, const SchemaVersion& version) {
  std::string metadata(pulsar_metadata_of(message.view()));
  protozero::pbf_writer(metadata).add_bytes(kSchemaVersionField, pulsar_version_bytes(version));
  return records::pulsar::make_message(metadata, records::pulsar::payload_of(message.view()));
}

// The metadata was checked before it was stored.
std::optional<std::int32_t> version_named_by(const Batch& batch) {
  const SharedBytes first = batch.format == Format::pulsar ? batch.body : pulsar_chunks_of(batch).at(0);
  const std::string_view metadata = pulsar_metadata_of(first.view());
  std::optional<std::int32_t> number;
  protozero::pbf_reader reader(metadata.data(), metadata.size());
  while (reader.next(kSchemaVersionField, protozero::pbf_wire_type::length_delimited)) {
    const protozero::data_view bytes = reader.get_view();
    number = number_of_pulsar_version(std::string_view(bytes.data(), bytes.size()));
  }
  return number;
}

}  // namespace

std::vector<EntryPtr> recast_for_pulsar(const Schemas& schemas, const Topic& topic, const EntryPtr& entry) {
  if (is_pulsar(entry->batch.format) || !entry->batch.has_records()) return {};
  const auto all_versions = schemas.versions(value_subject_of(topic.name), Deleted::shown);
  if (!all_versions) return {};
  std::map<SchemaId, SchemaVersionPtr> versions;
  for (const SchemaVersionPtr& version : *all_versions) {
    if (both_write_alike(*version->schema)) versions[version->schema->id] = version;
  }
  if (versions.empty()) return {};
  const Result<RecordsPtr> decoded = decode(entry);
  if (!decoded) return {};

  std::vector<Record> all((*decoded)->all().begin(), (*decoded)->all().end());
  const std::vector<Run> runs = strip_prefixes(all, versions);
  if (runs.size() == 1 && runs.front().version == nullptr) return {};
  if (runs.size() * entry->batch.count > kMaxRecastPlaces) {
    write_log(LogLevel::warning,
              concat("topic ", quote(topic.name.full()), ": the ", entry->batch.count, " records from offset ",
                     entry->first_offset, " change their schema ", runs.size() - 1,
                     " times, so Pulsar consumers get them with Confluent's prefix. Write smaller batches."));
    return {};
  }

  std::vector<EntryPtr> parts;
  std::span<const Record> rest = all;
  for (const Run& run : runs) {
    Result<SharedBytes> message = to_pulsar_message(with_records(*entry, rest.first(run.size)));
    if (!message) return {};
    if (run.version != nullptr) *message = with_schema_version(*message, *run.version);
    parts.push_back(with_body(*entry, Format::pulsar, std::move(*message), run.size));
    rest = rest.subspan(run.size);
  }
  return parts;
}

EntryPtr recast_for_kafka(const Schemas& schemas, const Topic& topic, const EntryPtr& entry) {
  if (!is_pulsar(entry->batch.format) || !entry->batch.has_records()) return entry;
  const std::optional<std::int32_t> number = version_named_by(entry->batch);
  if (!number) return entry;
  const Result<SchemaVersionPtr> version = schemas.version(value_subject_of(topic.name), *number, Deleted::shown);
  if (!version || !both_write_alike(*(*version)->schema)) return entry;
  const Result<RecordsPtr> decoded = decode(entry);
  if (!decoded) return entry;

  std::vector<Record> all((*decoded)->all().begin(), (*decoded)->all().end());
  std::size_t bytes = 0;
  for (const Record& record : all) bytes += kPrefixBytes + record.value.value_or("").size();
  std::string values;
  values.reserve(bytes);  // So that they never move.
  for (Record& record : all) {
    if (!record.value) continue;
    const std::size_t start = values.size();
    ByteWriter out(values);
    out.write<std::uint8_t>(0);
    out.write<SchemaId>((*version)->schema->id);
    out.bytes(*record.value);
    record.value = std::string_view(values).substr(start);
  }
  return with_records(*entry, all);
}

}  // namespace braid
