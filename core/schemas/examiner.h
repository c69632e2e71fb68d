#pragma once
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "schemas/catalog.h"
#include "schemas/parsed.h"

namespace braid::schemas {

// A definition that has been parsed, with its text as it is stored and its references fixed.
struct Candidate {
  SchemaDefinition definition;
  std::unique_ptr<Parsed> parsed;
  std::string identity;  // All that makes two definitions one schema.
  std::uint64_t fingerprint = 0;
};

// Parses and compares the schemas of one namespace for one request, within one allowance of work.
class Examiner {
 public:
  Examiner(const Catalog& catalog, std::string space, RecordNames record_names = RecordNames::compared)
      : catalog_(catalog), space_(std::move(space)), record_names_(record_names) {}

  // `references` says whether it may refer to deleted versions.
  Result<Candidate> examine(SchemaDefinition definition, Deleted references);
  // The stored schemas that differ from it only in spelling. Only an import makes more than one.
  Result<std::vector<SchemaPtr>> equals_of(const Candidate& candidate);
  // The latest version of `subject` that has one of `schemas`, or null.
  SchemaVersionPtr version_with(const std::vector<SchemaPtr>& schemas, const std::string& subject,
                                Deleted deleted) const;
  // Why it may not follow `earlier`, which is oldest first.
  std::vector<std::string> objections(const Candidate& candidate, const std::vector<SchemaVersionPtr>& earlier,
                                      Compatibility level);
  Result<std::unique_ptr<Parsed>> parse_stored(const SchemaDefinition& definition);

 private:
  struct Imports;

  Status collect(const SchemaDefinition& definition, int depth, Imports& imports) const;
  std::string identity_of(const SchemaDefinition& definition, const Parsed& parsed) const;

  const Catalog& catalog_;
  std::string space_;
  RecordNames record_names_;
  Budget budget_;
};

}  // namespace braid::schemas
