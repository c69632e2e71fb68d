#include "schemas/catalog.h"

#include <algorithm>
#include <limits>

#include "braid/bytes.h"
#include "braid/text.h"

namespace braid::schemas {
namespace {

constexpr char kFormat = 1;
// The first byte of a key. Rows load in the order of their keys, and a version needs its id.
constexpr char kIdRow = 'i';
constexpr char kRevisionRow = 'n';
constexpr char kRulesRow = 'r';
constexpr char kVersionRow = 'v';
// What a row costs besides its text, so that empty ones are bounded too.
constexpr std::size_t kRowOverhead = 256;

std::string id_key(SchemaId id) {
  std::string key{kIdRow};
  ByteWriter(key).write<std::int32_t>(id);
  return key;
}

std::string subject_key(char kind, const SchemaSubject& subject) {
  std::string key{kind};
  ByteWriter(key).sized(subject.space);
  ByteWriter(key).sized(subject.name);
  return key;
}

std::string id_value(const std::string& space, std::uint64_t fingerprint) {
  std::string value{kFormat};
  ByteWriter(value).sized(space);
  ByteWriter(value).write<std::uint64_t>(fingerprint);
  return value;
}

ByteReader read_value(std::string_view value) {
  ByteReader in(value);
  if (in.read<char>() != kFormat) in.fail();
  return in;
}

template <typename Value>
void write_optional(std::string& out, std::optional<Value> value) {
  out += static_cast<char>(value ? static_cast<int>(*value) + 1 : 0);
}

template <typename Value>
std::optional<Value> read_optional(ByteReader& in, Value last) {
  const int stored = in.read<std::uint8_t>() - 1;
  if (stored > static_cast<int>(last)) in.fail();
  return stored >= 0 && in.ok() ? std::optional(static_cast<Value>(stored)) : std::nullopt;
}

std::size_t weight(const Schema& schema) {
  std::size_t bytes = kRowOverhead + schema.text.size();
  for (const SchemaReference& reference : schema.references)
    bytes += kRowOverhead + reference.name.size() + reference.subject.size();
  return bytes;
}

std::size_t weight(const SchemaVersion& version) {
  std::size_t bytes = kRowOverhead + version.subject.size();
  for (const auto& [name, value] : version.properties) bytes += name.size() + value.size();
  return bytes;
}

std::string_view tenant_in(std::string_view space) { return space.substr(0, space.find('/')); }

bool shows(Deleted deleted, const SchemaVersion& version) { return deleted == Deleted::shown || !version.deleted; }

}  // namespace

SchemaPtr SchemaPool::share(SchemaPtr schema) {
  const std::scoped_lock lock(mutex_);
  std::weak_ptr<const Schema>& held = schemas_[schema->id];
  if (SchemaPtr copy = held.lock(); copy && copy->text == schema->text) return copy;
  held = schema;
  return schema;
}

void SchemaPool::forget(SchemaId id) {
  const std::scoped_lock lock(mutex_);
  schemas_.erase(id);
}

RoutingChange Catalog::id_row(const Schema& schema, std::uint64_t fingerprint) {
  std::string value = id_value(schema.space, fingerprint);
  ByteWriter out(value);
  out.write<std::uint8_t>(static_cast<std::uint8_t>(schema.language));
  out.sized(schema.encoding);
  out.sized(schema.text);
  out.varint(schema.references.size());
  for (const SchemaReference& reference : schema.references) {
    out.sized(reference.name);
    out.sized(reference.subject);
    out.write<std::int32_t>(reference.version);
  }
  return {id_key(schema.id), std::move(value)};
}

RoutingChange Catalog::retired_id_row(SchemaId id) const {
  return {id_key(id), id_value(ids_.at(id).space, ids_.at(id).fingerprint)};
}

RoutingChange Catalog::version_row(const std::string& space, const SchemaVersion& version) {
  RoutingChange row = erased_version_row({space, version.subject}, version.number);
  ByteWriter out(row.value.emplace(1, kFormat));
  out.write<std::int32_t>(version.schema->id);
  out.write<std::int64_t>(version.added_at);
  out.write<std::uint8_t>(version.deleted ? 1 : 0);
  out.varint(version.properties.size());
  for (const auto& [name, value] : version.properties) {
    out.sized(name);
    out.sized(value);
  }
  return row;
}

RoutingChange Catalog::erased_version_row(const SchemaSubject& subject, std::int32_t number) {
  RoutingChange row{subject_key(kVersionRow, subject)};
  ByteWriter(row.key).write<std::int32_t>(number);
  return row;
}

RoutingChange Catalog::rules_row(const SchemaSubject& subject, const SchemaRules& rules) {
  RoutingChange row{subject_key(kRulesRow, subject)};
  if (rules == SchemaRules{}) return row;
  std::string& value = row.value.emplace(1, kFormat);
  write_optional(value, rules.compatibility);
  write_optional(value, rules.mode);
  write_optional(value, rules.normalize);
  return row;
}

RoutingUpdate Catalog::as_next_update(std::vector<RoutingChange> rows) const {
  std::string next{kFormat};
  ByteWriter(next).varint(revision_ ? read_value(*revision_).varint() + 1 : 1);
  rows.push_back({std::string{kRevisionRow}, std::move(next)});
  return {.conditions = {{std::string{kRevisionRow}, revision_}}, .changes = std::move(rows)};
}

bool Catalog::apply(const RoutingChange& change) {
  ByteReader key(change.key);
  const char kind = key.read<char>();
  if (kind == kRevisionRow) {
    revision_ = change.value;
    return revision_ && read_value(*revision_).ok();
  }
  if (kind == kIdRow) return change.value && apply_id(key.read<std::int32_t>(), *change.value);
  const SchemaSubject subject{std::string(key.sized()), std::string(key.sized())};
  if (kind == kRulesRow) return apply_rules(subject, change.value);
  return kind == kVersionRow && apply_version(subject, key.read<std::int32_t>(), change.value);
}

std::size_t Catalog::bytes_of_tenant(std::string_view space) const {
  const auto found = bytes_by_tenant_.find(tenant_in(space));
  return found == bytes_by_tenant_.end() ? 0 : found->second;
}

void Catalog::count(std::string_view space, std::size_t added, std::size_t removed) {
  bytes_ += added - removed;
  const auto tenant = bytes_by_tenant_.try_emplace(std::string(tenant_in(space))).first;
  tenant->second += added - removed;
  if (tenant->second == 0) bytes_by_tenant_.erase(tenant);
}

bool Catalog::apply_id(SchemaId id, std::string_view value) {
  IdRow& row = ids_[id];
  if (row.schema) {
    for (const SchemaReference& to : row.schema->references)
      referrers_.erase({{row.space, to.subject}, to.version, id});
    fingerprints_.erase({row.fingerprint, id});
    count(row.space, 0, weight(*row.schema));
    row.schema.reset();
    pool_->forget(id);
  }
  ByteReader in = read_value(value);
  row.space = in.sized();
  row.fingerprint = in.read<std::uint64_t>();
  if (in.empty()) return in.ok();

  auto schema = std::make_shared<Schema>();
  schema->id = id;
  schema->space = row.space;
  schema->language = static_cast<SchemaLanguage>(in.read<std::uint8_t>());
  schema->encoding = in.sized();
  schema->text = in.sized();
  for (std::uint64_t left = in.varint(); left > 0 && in.ok(); --left) {
    schema->references.push_back({std::string(in.sized()), std::string(in.sized()), in.read<std::int32_t>()});
  }
  if (!in.ok() || schema->language > SchemaLanguage::opaque) return false;
  row.schema = pool_->share(std::move(schema));
  for (const SchemaReference& to : row.schema->references) referrers_.insert({{row.space, to.subject}, to.version, id});
  fingerprints_.emplace(row.fingerprint, id);
  count(row.space, weight(*row.schema), 0);
  return true;
}

bool Catalog::apply_version(const SchemaSubject& subject, std::int32_t number,
                            const std::optional<std::string>& value) {
  Versions& versions = subjects_[subject];
  if (const auto old = versions.extract(number)) {
    ids_.at(old.mapped()->schema->id).uses.erase({subject.name, number});
    count(subject.space, 0, weight(*old.mapped()));
  }
  if (!value) {
    if (versions.empty()) subjects_.erase(subject);
    return true;
  }

  ByteReader in = read_value(*value);
  const auto row = ids_.find(in.read<std::int32_t>());
  if (row == ids_.end() || !row->second.schema) return false;
  SchemaVersion version{subject.name, number, row->second.schema, in.read<std::int64_t>()};
  version.deleted = in.read<std::uint8_t>() != 0;
  for (std::uint64_t left = in.varint(); left > 0 && in.ok(); --left) {
    const std::string name(in.sized());
    version.properties[name] = in.sized();
  }
  row->second.uses.emplace(subject.name, number);
  count(subject.space, weight(version), 0);
  versions[number] = std::make_shared<const SchemaVersion>(std::move(version));
  return in.ok();
}

bool Catalog::apply_rules(const SchemaSubject& subject, const std::optional<std::string>& value) {
  count(subject.space, 0, rules_.erase(subject) * (kRowOverhead + subject.name.size()));
  if (!value) return true;
  ByteReader in = read_value(*value);
  rules_[subject] = {read_optional(in, Compatibility::frozen), read_optional(in, SchemaMode::import),
                     read_optional(in, true)};
  count(subject.space, kRowOverhead + subject.name.size(), 0);
  return in.ok();
}

const IdRow* Catalog::id(SchemaId id) const {
  const auto found = ids_.find(id);
  return found == ids_.end() ? nullptr : &found->second;
}

SchemaId Catalog::unused_id() const {
  const SchemaId highest = ids_.empty() ? 0 : ids_.rbegin()->first;
  if (highest < std::numeric_limits<SchemaId>::max()) return highest + 1;
  // An import has taken the last one.
  SchemaId gap = 1;
  for (auto row = ids_.begin(); row->first == gap; ++row) ++gap;
  return gap;
}

std::vector<SchemaPtr> Catalog::with_fingerprint(const std::string& space, std::uint64_t fingerprint) const {
  std::vector<SchemaPtr> found;
  for (auto at = fingerprints_.lower_bound({fingerprint, 0}); at != fingerprints_.end() && at->first == fingerprint;
       ++at) {
    if (const IdRow& row = ids_.at(at->second); row.space == space) found.push_back(row.schema);
  }
  return found;
}

std::vector<SchemaVersionPtr> Catalog::uses_of(SchemaId id, Deleted deleted) const {
  std::vector<SchemaVersionPtr> found;
  const IdRow& row = ids_.at(id);
  for (const auto& [name, number] : row.uses) {
    const SchemaVersionPtr& version = subjects_.at({row.space, name}).at(number);
    if (shows(deleted, *version)) found.push_back(version);
  }
  return found;
}

std::vector<std::string> Catalog::subjects(const std::string& space, Deleted deleted) const {
  std::vector<std::string> names;
  for (auto at = subjects_.lower_bound({space, ""}); at != subjects_.end() && at->first.space == space; ++at) {
    if (version(at->first, kLatestVersion, deleted)) names.push_back(at->first.name);
  }
  return names;
}

const Catalog::Versions& Catalog::versions(const SchemaSubject& subject) const {
  static const Versions kNone;
  const auto found = subjects_.find(subject);
  return found == subjects_.end() ? kNone : found->second;
}

std::vector<SchemaVersionPtr> Catalog::versions(const SchemaSubject& subject, Deleted deleted) const {
  std::vector<SchemaVersionPtr> found;
  for (const auto& [number, version] : versions(subject)) {
    if (shows(deleted, *version)) found.push_back(version);
  }
  return found;
}

Result<SchemaVersionPtr> Catalog::version(const SchemaSubject& subject, std::int32_t number, Deleted deleted) const {
  const Versions& all = versions(subject);
  if (number == kLatestVersion) {
    const auto latest =
        std::find_if(all.rbegin(), all.rend(), [&](const auto& each) { return shows(deleted, *each.second); });
    if (latest != all.rend()) return latest->second;
    return Error{Errc::not_found, concat("subject ", quote(subject.name), " has no version")};
  }
  if (const auto found = all.find(number); found != all.end() && shows(deleted, *found->second)) return found->second;
  return Error{Errc::not_found, concat("subject ", quote(subject.name), " has no version ", number)};
}

std::vector<SchemaId> Catalog::referrers(const SchemaSubject& subject, std::int32_t number) const {
  std::vector<SchemaId> found;
  const auto end = referrers_.upper_bound({subject, number, std::numeric_limits<SchemaId>::max()});
  for (auto at = referrers_.lower_bound({subject, number, 0}); at != end; ++at) found.push_back(std::get<2>(*at));
  return found;
}

SchemaRules Catalog::own_rules(const SchemaSubject& subject) const {
  const auto found = rules_.find(subject);
  return found == rules_.end() ? SchemaRules{} : found->second;
}

SchemaRules Catalog::rules_in_force(const SchemaSubject& subject) const {
  const SchemaRules own = own_rules(subject);
  const SchemaRules outer = own_rules({subject.space, ""});
  const SchemaMode outer_mode = outer.mode.value_or(SchemaMode::read_write);
  return {own.compatibility.value_or(outer.compatibility.value_or(Compatibility::backward)),
          outer_mode == SchemaMode::read_only_override ? outer_mode : own.mode.value_or(outer_mode),
          own.normalize.value_or(outer.normalize.value_or(false))};
}

}  // namespace braid::schemas
