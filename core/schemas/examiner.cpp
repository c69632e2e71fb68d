#include "schemas/examiner.h"

#include <algorithm>
#include <set>

#include "braid/bytes.h"
#include "braid/hash.h"
#include "schemas/languages.h"

namespace braid::schemas {
namespace {

constexpr std::size_t kMaxImports = 1000;
constexpr int kMaxImportDepth = 100;
constexpr std::size_t kMaxImportedBytes = std::size_t{4} << 20;

std::vector<SchemaReference> sorted(std::vector<SchemaReference> references) {
  std::ranges::sort(references);
  return references;
}

bool is_any(Compatibility level, std::initializer_list<Compatibility> levels) {
  return std::ranges::find(levels, level) != levels.end();
}

}  // namespace

struct Examiner::Imports {
  std::vector<Import> list;
  std::set<std::string_view> names;
  std::size_t bytes = 0;
  std::size_t steps = 0;
};

// A subject and number can come to mean another schema once nothing refers to them, so the id counts too.
std::string Examiner::identity_of(const SchemaDefinition& definition, const Parsed& parsed) const {
  std::string identity(1, static_cast<char>(definition.language));
  ByteWriter out(identity);
  out.sized(definition.encoding);
  out.sized(parsed.canonical);
  for (const SchemaReference& reference : sorted(definition.references)) {
    out.sized(reference.name);
    out.sized(reference.subject);
    out.write<std::int32_t>(reference.version);
    out.write<std::int32_t>(catalog_.versions({space_, reference.subject}).at(reference.version)->schema->id);
  }
  return identity;
}

// Where two references have one name, the first counts.
Status Examiner::collect(const SchemaDefinition& definition, int depth, Imports& imports) const {
  for (const SchemaReference& reference : definition.references) {
    imports.steps += 1 + (reference.name.size() + reference.subject.size()) / 128;
    if (!imports.names.insert(reference.name).second) continue;
    const Result<SchemaVersionPtr> target =
        catalog_.version({space_, reference.subject}, reference.version, Deleted::shown);
    if (!target) return target.error();
    const Schema& schema = *(*target)->schema;
    imports.bytes += schema.text.size();
    if (imports.names.size() > kMaxImports || depth >= kMaxImportDepth || imports.bytes > kMaxImportedBytes) {
      return Error{Errc::too_large, concat("a schema's references can reach ", kMaxImports, " schemas of ",
                                           kMaxImportedBytes, " bytes in all, through ", kMaxImportDepth, " levels")};
    }
    if (Status collected = collect(schema, depth + 1, imports); !collected) return collected;
    imports.list.push_back({reference.name, schema.text});
  }
  return {};
}

Result<std::unique_ptr<Parsed>> Examiner::parse_stored(const SchemaDefinition& definition) {
  Imports imports;
  if (const Status collected = collect(definition, 0, imports); !collected) return collected.error();
  Result<std::unique_ptr<Parsed>> parsed =
      parse(definition.language, definition.text, imports.list, definition.encoding);
  if (parsed) (*parsed)->record_names = record_names_;
  try {
    if (parsed) budget_.spend(imports.steps + (*parsed)->steps);
  } catch (const Error& error) {
    return error;
  }
  return parsed;
}

Result<Candidate> Examiner::examine(SchemaDefinition definition, Deleted references) {
  if (definition.references.size() > kMaxImports || definition.encoding.size() > kMaxNameBytes) {
    return Error{Errc::too_large, concat("a schema can have ", kMaxImports, " references, and an encoding of ",
                                         kMaxNameBytes, " bytes")};
  }
  std::map<std::string_view, const SchemaReference*> by_name;
  for (SchemaReference& reference : definition.references) {
    const auto invalid = [&](const std::string& cause) {
      return Error{Errc::invalid_argument, concat("the reference ", quote(reference.name), ": ", cause)};
    };
    if (reference.name.empty() || reference.name.size() > kMaxNameBytes) {
      return invalid(concat("a name has 1 to ", kMaxNameBytes, " bytes"));
    }
    // A deleted version is not the latest while another is left.
    Result<SchemaVersionPtr> target = catalog_.version({space_, reference.subject}, reference.version, Deleted::hidden);
    if (!target) target = catalog_.version({space_, reference.subject}, reference.version, references);
    if (!target) return invalid(target.error().message);
    if (definition.language != SchemaLanguage::opaque && (*target)->schema->language != definition.language) {
      return invalid("it is a schema of another type");
    }
    reference.version = (*target)->number;
    if (*by_name.emplace(reference.name, &reference).first->second != reference)
      return invalid("the name is used twice");
  }

  Result<std::unique_ptr<Parsed>> parsed = parse_stored(definition);
  if (!parsed) return parsed.error();
  definition.text = (*parsed)->text;
  std::string identity = identity_of(definition, **parsed);
  const std::uint64_t fingerprint = std::uint64_t{identity.size()} << 32 | crc32c(identity);
  return Candidate{std::move(definition), std::move(*parsed), std::move(identity), fingerprint};
}

Result<std::vector<SchemaPtr>> Examiner::equals_of(const Candidate& candidate) {
  const SchemaDefinition& wanted = candidate.definition;
  std::vector<SchemaPtr> equals;
  for (SchemaPtr& schema : catalog_.with_fingerprint(space_, candidate.fingerprint)) {
    std::unique_ptr<Parsed> other;
    if (schema->text != wanted.text) {
      Result<std::unique_ptr<Parsed>> parsed = parse_stored(*schema);
      if (!parsed) return parsed.error();
      other = std::move(*parsed);
    }
    if (identity_of(*schema, other ? *other : *candidate.parsed) == candidate.identity) {
      equals.push_back(std::move(schema));
    }
  }
  return equals;
}

SchemaVersionPtr Examiner::version_with(const std::vector<SchemaPtr>& schemas, const std::string& subject,
                                        Deleted deleted) const {
  const Catalog::Versions& versions = catalog_.versions({space_, subject});
  for (auto at = versions.rbegin(); at != versions.rend(); ++at) {
    const SchemaVersionPtr& version = at->second;
    if (version->deleted && deleted == Deleted::hidden) continue;
    if (std::ranges::any_of(schemas, [&](const SchemaPtr& schema) { return schema->id == version->schema->id; }))
      return version;
  }
  return nullptr;
}

std::vector<std::string> Examiner::objections(const Candidate& candidate, const std::vector<SchemaVersionPtr>& earlier,
                                              Compatibility level) {
  using enum Compatibility;
  const SchemaDefinition& definition = candidate.definition;
  const bool reads_old = !is_any(level, {forward, forward_transitive});
  const bool read_by_old = !is_any(level, {backward, backward_transitive});
  const bool transitive = is_any(level, {backward_transitive, forward_transitive, full_transitive});

  std::vector<std::string> found;
  for (auto at = earlier.rbegin(); level != none && at != earlier.rend() && found.empty(); ++at) {
    if (!transitive && at != earlier.rbegin()) break;
    const Schema& old = *(*at)->schema;
    const std::string name = concat("version ", (*at)->number);
    if (old.language != definition.language || old.encoding != definition.encoding)
      return {concat(name, " is a schema of another type")};
    const Result<std::unique_ptr<Parsed>> parsed = parse_stored(old);
    if (!parsed) return {concat(name, " cannot be compared: ", parsed.error().message)};
    if (identity_of(old, **parsed) == candidate.identity) continue;
    if (level == frozen) return {concat(name, " may have no successor")};

    const auto compare = [&](const Parsed& reader, const Parsed& writer, const std::string& preface) {
      for (const std::string& reason : reasons_against(reader, writer, budget_)) found.push_back(preface + reason);
    };
    if (reads_old) compare(*candidate.parsed, **parsed, concat("the new schema cannot read what ", name, " writes: "));
    if (read_by_old) compare(**parsed, *candidate.parsed, concat(name, " cannot read what the new schema writes: "));
    if (definition.language == SchemaLanguage::opaque && found.empty() &&
        !(old.references.empty() && definition.references.empty()))
      found.push_back(concat(name, " has other references"));
  }
  return found;
}

}  // namespace braid::schemas
