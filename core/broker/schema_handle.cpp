#include "braid/schemas.h"
#include "braid/text.h"
#include "broker/handles.h"
#include "broker/namespaces.h"
#include "broker/schema_store.h"
#include "schemas/examiner.h"

namespace braid::broker {
namespace {

using schemas::Catalog;

class SchemaHandle final : public Schemas {
 public:
  explicit SchemaHandle(std::shared_ptr<ClientCore> core) : core_(std::move(core)) {}

  Result<SchemaPtr> find(std::string_view space, SchemaId id) const override {
    if (const schemas::IdRow* row = catalog().id(id); row != nullptr && row->space == space) {
      for (const auto& [subject, number] : row->uses) {
        if (may_describe(space, subject)) return row->schema;
      }
    }
    return Error{Errc::not_found, concat("there is no schema ", id)};
  }

  std::vector<SchemaVersionPtr> uses_of(std::string_view space, SchemaId id, Deleted deleted) const override {
    if (!find(space, id)) return {};
    std::vector<SchemaVersionPtr> uses = catalog().uses_of(id, deleted);
    std::erase_if(uses, [&](const SchemaVersionPtr& use) { return !may_describe(space, use->subject); });
    return uses;
  }

  std::vector<std::string> subjects(std::string_view space, Deleted deleted) const override {
    std::vector<std::string> names = catalog().subjects(std::string(space), deleted);
    std::erase_if(names, [&](const std::string& name) { return !may_describe(space, name); });
    return names;
  }

  Result<std::vector<SchemaVersionPtr>> versions(const SchemaSubject& subject, Deleted deleted) const override {
    if (const Status allowed = authorize(Action::describe, subject); !allowed) return allowed.error();
    return catalog().versions(subject, deleted);
  }

  Result<SchemaVersionPtr> version(const SchemaSubject& subject, std::int32_t number, Deleted deleted) const override {
    if (const Status allowed = authorize(Action::describe, subject); !allowed) return allowed.error();
    return catalog().version(subject, number, deleted);
  }

  std::vector<SchemaId> referrers(const SchemaSubject& subject, std::int32_t number, Deleted deleted) const override {
    if (!may_describe(subject.space, subject.name)) return {};
    std::vector<SchemaId> ids = catalog().referrers(subject, number);
    std::erase_if(ids, [&](SchemaId id) { return uses_of(subject.space, id, deleted).empty(); });
    return ids;
  }

  Result<SchemaRules> own_rules(const SchemaSubject& subject) const override {
    if (const Status allowed = authorize(Action::describe, subject); !allowed) return allowed.error();
    return catalog().own_rules(subject);
  }

  Result<SchemaRules> rules_in_force(const SchemaSubject& subject) const override {
    if (const Status allowed = authorize(Action::describe, subject); !allowed) return allowed.error();
    return catalog().rules_in_force(subject);
  }

  Result<SchemaVersionPtr> look_up(const SchemaSubject& subject, const SchemaDefinition& definition,
                                   Deleted deleted) const override {
    if (const Status allowed = authorize(Action::describe, subject, definition); !allowed) return allowed.error();
    schemas::Examiner examiner(catalog(), subject.space);
    const Result<schemas::Candidate> candidate = examiner.examine(definition, deleted);
    if (!candidate) return candidate.error();
    const Result<std::vector<SchemaPtr>> equals = examiner.equals_of(*candidate);
    if (!equals) return equals.error();
    if (SchemaVersionPtr found = examiner.version_with(*equals, subject.name, deleted)) return found;
    return Error{Errc::not_found, concat("subject ", quote(subject.name), " does not have this schema")};
  }

  Result<std::vector<std::string>> check(const SchemaSubject& subject, const SchemaDefinition& definition,
                                         std::optional<std::int32_t> against) const override {
    if (const Status allowed = authorize(Action::describe, subject, definition); !allowed) return allowed.error();
    std::vector<SchemaVersionPtr> earlier = catalog().versions(subject, Deleted::hidden);
    if (against && *against != kLatestVersion) {
      const Result<SchemaVersionPtr> one = catalog().version(subject, *against, Deleted::hidden);
      if (!one) return one.error();
      earlier = {*one};
    }
    if (against && !earlier.empty()) earlier.erase(earlier.begin(), earlier.end() - 1);
    return objections(subject.space, definition, earlier, *catalog().rules_in_force(subject).compatibility);
  }

  Result<std::vector<std::string>> check_at(const SchemaSubject& subject, const SchemaDefinition& definition,
                                            Compatibility level, RecordNames record_names) const override {
    if (const Status allowed = authorize(Action::describe, subject, definition); !allowed) return allowed.error();
    return objections(subject.space, definition, catalog().versions(subject, Deleted::hidden), level, record_names);
  }

  Result<std::string> descriptor(const Schema& schema) const override {
    const Result<SchemaPtr> stored = find(schema.space, schema.id);
    if (!stored) return stored.error();
    if ((*stored)->language != SchemaLanguage::protobuf)
      return Error{Errc::unsupported, "only Protobuf schemas have descriptors"};
    const auto parsed = schemas::Examiner(catalog(), schema.space).parse_stored(**stored);
    if (!parsed) return parsed.error();
    return (*parsed)->descriptor();
  }

  void add(SchemaSubject subject, NewSchemaVersion version, Done<SchemaVersionPtr> done) override {
    const Status allowed = authorize(version.id ? Action::admin : Action::produce, subject, version.definition);
    const Timestamp now = core_->shard().loop.now();
    change(allowed, std::move(done),
           [subject = std::move(subject), version = std::move(version), now](const Catalog& catalog) {
             return schemas::plan_addition(catalog, subject, version, now);
           });
  }

  void remove(SchemaSubject subject, std::optional<std::int32_t> number, SchemaRemoval removal,
              Done<std::vector<std::int32_t>> done) override {
    done = core_->audited("schema.delete", subject.space, subject.name,
                          number ? concat("version ", *number) : "every version", std::move(done));
    change(authorize(Action::admin, subject), std::move(done), [subject, number, removal](const Catalog& catalog) {
      return schemas::plan_removal(catalog, subject, number, removal);
    });
  }

  void change_rules(SchemaSubject subject, SchemaRulesChange rules, Done<SchemaRules> done) override {
    change(authorize(Action::admin, subject), std::move(done),
           [subject, rules](const Catalog& catalog) { return schemas::plan_rules(catalog, subject, rules); });
  }

 private:
  static constexpr std::string_view kKind = "schema";

  const Catalog& catalog() const { return core_->shard().schemas->catalog(); }

  Result<std::vector<std::string>> objections(const std::string& space, const SchemaDefinition& definition,
                                              const std::vector<SchemaVersionPtr>& earlier, Compatibility level,
                                              RecordNames record_names = RecordNames::compared) const {
    schemas::Examiner examiner(catalog(), space, record_names);
    const Result<schemas::Candidate> candidate = examiner.examine(definition, Deleted::hidden);
    if (!candidate) return candidate.error();
    return examiner.objections(*candidate, earlier, level);
  }

  bool may_describe(std::string_view space, std::string_view subject) const {
    return core_->allows(Action::describe, Resource{kKind, space, subject});
  }

  Status authorize(Action action, const SchemaSubject& subject, const SchemaDefinition& definition = {}) const {
    Status allowed = core_->authorize(action, Resource{kKind, subject.space, subject.name});
    for (const SchemaReference& reference : definition.references) {
      if (allowed) allowed = core_->authorize(Action::describe, Resource{kKind, subject.space, reference.subject});
    }
    if (!allowed || core_->shard().namespaces->contains(subject.space)) return allowed;
    return Error{Errc::not_found, concat("there is no namespace ", quote(subject.space))};
  }

  template <typename T, typename Decide>
  void change(const Status& allowed, Done<T> done, Decide decide) {
    if (!allowed) return core_->complete(std::move(done), allowed.error());
    core_->shard().post_to(0, [decide = std::move(decide), done = core_->reply(Errc::outcome_unknown, std::move(done))](
                                  Shard& first) mutable { first.schemas->change(std::move(decide), std::move(done)); });
  }

  std::shared_ptr<ClientCore> core_;
};

}  // namespace

std::unique_ptr<Schemas> make_schemas(std::shared_ptr<ClientCore> core) {
  return std::make_unique<SchemaHandle>(std::move(core));
}

}  // namespace braid::broker
