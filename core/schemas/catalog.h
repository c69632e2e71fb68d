#pragma once
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <string>
#include <tuple>
#include <vector>

#include "braid/routing_table.h"
#include "braid/schemas.h"

namespace braid::schemas {

// Lets the catalogs of all shards hold one copy of each schema.
class SchemaPool {
 public:
  // The copy that is held under this schema's id already, or else `schema`.
  SchemaPtr share(SchemaPtr schema);
  void forget(SchemaId id);

 private:
  std::mutex mutex_;
  std::map<SchemaId, std::weak_ptr<const Schema>> schemas_;
};

// What an id means. The row stays when its schema goes, so that the id is not given out again.
struct IdRow {
  std::string space;
  std::uint64_t fingerprint = 0;
  SchemaPtr schema;                                     // Null once no version has it.
  std::set<std::pair<std::string, std::int32_t>> uses;  // By subject and number.
};

// One shard's view of the store's rows, and the making of those rows.
class Catalog {
 public:
  using Versions = std::map<std::int32_t, SchemaVersionPtr>;

  explicit Catalog(std::shared_ptr<SchemaPool> pool) : pool_(std::move(pool)) {}

  // False for a row that this release cannot read.
  bool apply(const RoutingChange& change);

  static RoutingChange id_row(const Schema& schema, std::uint64_t fingerprint);
  RoutingChange retired_id_row(SchemaId id) const;
  static RoutingChange version_row(const std::string& space, const SchemaVersion& version);
  static RoutingChange erased_version_row(const SchemaSubject& subject, std::int32_t number);
  static RoutingChange rules_row(const SchemaSubject& subject, const SchemaRules& rules);
  // An update that applies only if this catalog has seen all earlier ones.
  RoutingUpdate as_next_update(std::vector<RoutingChange> rows) const;

  const IdRow* id(SchemaId id) const;
  SchemaId unused_id() const;
  std::vector<SchemaPtr> with_fingerprint(const std::string& space, std::uint64_t fingerprint) const;
  std::vector<SchemaVersionPtr> uses_of(SchemaId id, Deleted deleted) const;
  std::vector<std::string> subjects(const std::string& space, Deleted deleted) const;
  const Versions& versions(const SchemaSubject& subject) const;
  std::vector<SchemaVersionPtr> versions(const SchemaSubject& subject, Deleted deleted) const;
  Result<SchemaVersionPtr> version(const SchemaSubject& subject, std::int32_t number, Deleted deleted) const;
  std::vector<SchemaId> referrers(const SchemaSubject& subject, std::int32_t number) const;
  SchemaRules own_rules(const SchemaSubject& subject) const;
  SchemaRules rules_in_force(const SchemaSubject& subject) const;

  // Of the schemas, versions and rules that are in use.
  std::size_t bytes() const { return bytes_; }
  // The part of those that belongs to the tenant of a namespace.
  std::size_t bytes_of_tenant(std::string_view space) const;

 private:
  void count(std::string_view space, std::size_t added, std::size_t removed);
  bool apply_id(SchemaId id, std::string_view value);
  bool apply_version(const SchemaSubject& subject, std::int32_t number, const std::optional<std::string>& value);
  bool apply_rules(const SchemaSubject& subject, const std::optional<std::string>& value);

  std::shared_ptr<SchemaPool> pool_;
  std::optional<std::string> revision_;
  std::map<SchemaId, IdRow> ids_;
  std::set<std::pair<std::uint64_t, SchemaId>> fingerprints_;
  std::set<std::tuple<SchemaSubject, std::int32_t, SchemaId>> referrers_;
  std::map<SchemaSubject, Versions> subjects_;
  std::map<SchemaSubject, SchemaRules> rules_;
  std::size_t bytes_ = 0;
  std::map<std::string, std::size_t, std::less<>> bytes_by_tenant_;
};

}  // namespace braid::schemas
