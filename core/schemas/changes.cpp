#include "schemas/changes.h"

#include <algorithm>
#include <limits>
#include <set>

#include "braid/text.h"
#include "schemas/examiner.h"

namespace braid::schemas {
namespace {

constexpr std::size_t kMaxSubjectBytes = 2048;
constexpr std::size_t kMaxVersions = 10'000;
constexpr std::size_t kMaxProperties = 1000;
// Room for a schema's text as its writer spelt it, and a little more.
constexpr std::size_t kMaxPropertyBytes = kMaxSchemaBytes + (std::size_t{64} << 10);
constexpr std::size_t kMaxStoreBytes = std::size_t{512} << 20;

std::string shown(const SchemaSubject& subject) {
  return subject.name.empty() ? concat("namespace ", quote(subject.space)) : concat("subject ", quote(subject.name));
}

Status check_writable(const Catalog& catalog, const SchemaSubject& subject) {
  const SchemaMode mode = *catalog.rules_in_force(subject).mode;
  if (mode != SchemaMode::read_only && mode != SchemaMode::read_only_override) return {};
  return Error{Errc::fenced, concat(shown(subject), " is in read-only mode")};
}

Status check_room(const Catalog& catalog, const SchemaSubject& subject) {
  if (subject.name.size() > kMaxSubjectBytes) {
    return Error{Errc::limit_reached, concat("the name of ", shown(subject), " is over ", kMaxSubjectBytes, " bytes")};
  }
  // A tenant stops when it holds as much as is left, so there is always room for the others.
  const std::size_t held = catalog.bytes_of_tenant(subject.space);
  if (catalog.bytes() + held < kMaxStoreBytes) return {};
  return Error{Errc::limit_reached,
               concat("the tenant's ", held, " bytes are its share of the store; delete schemas permanently")};
}

Status check_request(const SchemaSubject& subject, const NewSchemaVersion& request, bool importing) {
  if (subject.name.empty()) return Error{Errc::invalid_argument, "a subject needs a name"};
  if (request.id.value_or(1) < 1 || request.number.value_or(1) < 1)
    return Error{Errc::invalid_argument, "ids and versions count from 1"};
  if (importing != request.id.has_value()) {
    return Error{Errc::fenced,
                 concat(shown(subject), importing ? " is in import mode, so the schema needs an id"
                                                  : " is not in import mode, so the schema may not bring an id")};
  }
  std::size_t bytes = 0;
  for (const auto& [name, value] : request.properties) bytes += name.size() + value.size();
  if (request.properties.size() <= kMaxProperties && bytes <= kMaxPropertyBytes) return {};
  return Error{Errc::too_large,
               concat("a version can have ", kMaxProperties, " properties of ", kMaxPropertyBytes, " bytes in all")};
}

// An id whose schema is gone may come back only for that schema.
Status check_imported_id(const Catalog& catalog, const SchemaSubject& subject, SchemaId id,
                         const Candidate& candidate) {
  const IdRow* row = catalog.id(id);
  if (row == nullptr || (!row->schema && row->space == subject.space && row->fingerprint == candidate.fingerprint))
    return {};
  return Error{Errc::already_exists, concat("id ", id, " has been given to another schema, or in another namespace")};
}

Result<std::int32_t> number_for(const Catalog::Versions& versions, const NewSchemaVersion& request, bool importing) {
  const std::int32_t last = versions.empty() ? 0 : versions.rbegin()->first;
  if (versions.size() >= kMaxVersions) {
    return Error{Errc::limit_reached,
                 concat("a subject can have ", kMaxVersions, " versions; delete some permanently")};
  }
  if (importing && request.number) return *request.number;
  if (last == std::numeric_limits<std::int32_t>::max())
    return Error{Errc::limit_reached, "the subject has used the last version number"};
  if (request.number.value_or(last + 1) == last + 1) return last + 1;
  return Error{Errc::invalid_argument, concat("the next version is ", last + 1, ", not ", *request.number)};
}

Status check_compatible(Examiner& examiner, const Catalog& catalog, const SchemaSubject& subject,
                        const Candidate& candidate, Compatibility level) {
  std::string causes;
  for (const std::string& cause : examiner.objections(candidate, catalog.versions(subject, Deleted::hidden), level)) {
    causes += concat(causes.empty() ? "" : "; ", cause);
  }
  if (causes.empty()) return {};
  return Error{Errc::conflict,
               concat("the schema is incompatible with an earlier one of ", shown(subject), ": ", causes)};
}

Status check_unreferenced(const Catalog& catalog, const SchemaSubject& subject, std::int32_t number, Deleted referrers,
                          bool whole_subject, std::set<SchemaId>& harmless) {
  for (const SchemaId id : catalog.referrers(subject, number)) {
    if (!harmless.insert(id).second) continue;
    for (const SchemaVersionPtr& use : catalog.uses_of(id, referrers)) {
      if (whole_subject && use->subject == subject.name) continue;
      return Error{Errc::busy, concat("schema ", id, " refers to version ", number, " of ", shown(subject))};
    }
  }
  return {};
}

}  // namespace

Result<Plan<SchemaVersionPtr>> plan_addition(const Catalog& catalog, const SchemaSubject& subject,
                                             const NewSchemaVersion& request, Timestamp now) {
  const SchemaRules rules = catalog.rules_in_force(subject);
  const bool importing = rules.mode == SchemaMode::import;
  Examiner examiner(catalog, subject.space, request.record_names);
  Result<Candidate> candidate = examiner.examine(request.definition, importing ? Deleted::shown : Deleted::hidden);
  if (!candidate) return candidate.error();
  Result<std::vector<SchemaPtr>> equals = examiner.equals_of(*candidate);
  if (!equals) return equals.error();
  if (request.id) std::erase_if(*equals, [&](const SchemaPtr& schema) { return schema->id != request.id; });

  // Producers register their schema whenever they start, so a repeat succeeds in every mode.
  const Catalog::Versions& versions = catalog.versions(subject);
  const auto numbered = versions.find(request.number.value_or(0));
  const bool is_numbered = numbered != versions.end() && std::ranges::any_of(*equals, [&](const SchemaPtr& schema) {
                             return schema->id == numbered->second->schema->id;
                           });
  if (is_numbered && !numbered->second->deleted) return Plan<SchemaVersionPtr>{numbered->second};
  if (SchemaVersionPtr known = examiner.version_with(*equals, subject.name, Deleted::hidden);
      known && !request.number) {
    return Plan<SchemaVersionPtr>{std::move(known)};
  }

  for (const Status& status :
       {check_writable(catalog, subject), check_request(subject, request, importing), check_room(catalog, subject)}) {
    if (!status) return status.error();
  }
  const Result<std::int32_t> number = number_for(versions, request, importing);
  if (!number) return number.error();
  if (numbered != versions.end() && !is_numbered) {
    return Error{Errc::already_exists, concat("version ", *number, " of ", shown(subject), " is another schema")};
  }
  Status allowed;
  if (!importing) {
    allowed =
        check_compatible(examiner, catalog, subject, *candidate, request.compatibility.value_or(*rules.compatibility));
  } else if (equals->empty()) {
    allowed = check_imported_id(catalog, subject, *request.id, *candidate);
  }
  if (!allowed) return allowed.error();

  Plan<SchemaVersionPtr> plan;
  if (equals->empty()) {
    const SchemaId id = importing ? *request.id : catalog.unused_id();
    equals->push_back(std::make_shared<const Schema>(Schema{std::move(candidate->definition), id, subject.space}));
    plan.rows.push_back(Catalog::id_row(*equals->front(), candidate->fingerprint));
  }
  plan.outcome = std::make_shared<const SchemaVersion>(
      SchemaVersion{subject.name, *number, equals->front(), now, request.properties});
  plan.rows.push_back(Catalog::version_row(subject.space, *plan.outcome));
  return plan;
}

Result<Plan<std::vector<std::int32_t>>> plan_removal(const Catalog& catalog, const SchemaSubject& subject,
                                                     std::optional<std::int32_t> number, SchemaRemoval removal) {
  const bool permanent = removal == SchemaRemoval::permanent;
  const Deleted deleted = permanent ? Deleted::shown : Deleted::hidden;
  const Result<SchemaVersionPtr> one = catalog.version(subject, number.value_or(kLatestVersion), deleted);
  if (!one) return one.error();
  if (const Status writable = check_writable(catalog, subject); !writable) return writable.error();

  Plan<std::vector<std::int32_t>> plan;
  std::map<SchemaId, std::size_t> uses_gone;
  std::set<SchemaId> harmless;
  for (const SchemaVersionPtr& version : number ? std::vector{*one} : catalog.versions(subject, deleted)) {
    if (const Status free = check_unreferenced(catalog, subject, version->number, deleted, !number, harmless); !free)
      return free.error();
    if (permanent && !version->deleted) {
      return Error{Errc::out_of_sequence,
                   concat("version ", version->number, " of ", shown(subject), " must be soft-deleted first")};
    }
    plan.outcome.push_back(version->number);
    if (permanent) {
      plan.rows.push_back(Catalog::erased_version_row(subject, version->number));
      ++uses_gone[version->schema->id];
    } else {
      SchemaVersion marked = *version;
      marked.deleted = true;
      plan.rows.push_back(Catalog::version_row(subject.space, marked));
    }
  }
  for (const auto& [id, count] : uses_gone) {
    if (catalog.id(id)->uses.size() == count) plan.rows.push_back(catalog.retired_id_row(id));
  }
  if (permanent && plan.outcome.size() == catalog.versions(subject).size())
    plan.rows.push_back(Catalog::rules_row(subject, {}));
  return plan;
}

Result<Plan<SchemaRules>> plan_rules(const Catalog& catalog, const SchemaSubject& subject,
                                     const SchemaRulesChange& change) {
  if (change.unset_checks || change.set.compatibility || change.set.normalize) {
    if (const Status writable = check_writable(catalog, subject); !writable) return writable.error();
  }
  if (change.set.mode == SchemaMode::import && !change.force &&
      catalog.rules_in_force(subject).mode != SchemaMode::import) {
    const bool in_use = subject.name.empty() ? !catalog.subjects(subject.space, Deleted::hidden).empty()
                                             : !catalog.versions(subject, Deleted::hidden).empty();
    if (in_use) return Error{Errc::fenced, concat(shown(subject), " has schemas, so an import must be forced")};
  }

  const SchemaRules before = catalog.own_rules(subject);
  SchemaRules rules = before;
  if (change.unset_checks) rules = {.mode = rules.mode};
  if (change.unset_mode) rules.mode.reset();
  if (change.set.compatibility) rules.compatibility = change.set.compatibility;
  if (change.set.mode) rules.mode = change.set.mode;
  if (change.set.normalize) rules.normalize = change.set.normalize;
  if (rules == before) return Plan<SchemaRules>{before};
  if (const Status room = check_room(catalog, subject); !room && before == SchemaRules{}) return room.error();
  return Plan<SchemaRules>{before, {Catalog::rules_row(subject, rules)}};
}

}  // namespace braid::schemas
