#include "broker/namespace_deletion.h"

#include <memory>
#include <set>
#include <vector>

#include "braid/text.h"
#include "broker/namespaces.h"
#include "broker/registrar.h"
#include "broker/schema_store.h"
#include "broker/shard.h"
#include "broker/topic_directory.h"

namespace braid::broker {
namespace {

using schemas::Catalog;

constexpr std::size_t kTopicsAtOnce = 1024;

// References never leave a namespace, so nothing can miss these.
Result<schemas::Plan<bool>> plan_purge(const Catalog& catalog, const std::string& space) {
  schemas::Plan<bool> plan{};
  const auto drop_rules = [&](const SchemaSubject& subject) {
    if (catalog.own_rules(subject) != SchemaRules{}) plan.rows.push_back(Catalog::rules_row(subject, {}));
  };
  std::set<SchemaId> ids;
  for (const std::string& name : catalog.subjects(space, Deleted::shown)) {
    const SchemaSubject subject{space, name};
    for (const auto& [number, version] : catalog.versions(subject)) {
      plan.rows.push_back(Catalog::erased_version_row(subject, number));
      ids.insert(version->schema->id);
    }
    drop_rules(subject);
  }
  for (const SchemaId id : ids) plan.rows.push_back(catalog.retired_id_row(id));
  drop_rules({space, {}});
  return plan;
}

// Runs on shard 0, where topics and schemas are changed. The namespace is closed first, since clients make a deleted
// topic again at once.
class Deletion : public std::enable_shared_from_this<Deletion> {
 public:
  Deletion(Shard& shard, std::string space, NamespaceRemoval removal, Done<> done)
      : shard_(shard), space_(std::move(space)), removal_(removal), done_(std::move(done)) {}

  void start() {
    if (shard_.commons.configured_namespaces.contains(space_)) {
      return done_(Error{Errc::invalid_argument,
                         concat("namespace ", quote(space_), " is built in or named in the settings, so it stays")});
    }
    if (removal_ == NamespaceRemoval::if_empty && !some_topics().empty()) return done_(not_empty());
    namespaces().close(space_, [self = shared_from_this()](const Status& closed) {
      if (closed.is(Errc::outcome_unknown)) return self->give_up(closed.error());
      closed ? self->remove_topics() : self->done_(closed);
    });
  }

 private:
  Namespaces& namespaces() const { return *shard_.namespaces; }
  Error not_empty() const { return {Errc::busy, concat("namespace ", quote(space_), " still has topics")}; }

  std::vector<TopicPtr> some_topics() const {
    std::vector<TopicPtr> found;
    for (const auto& [id, topic] : shard_.topics->all()) {
      if (topic->name.space == space_) found.push_back(topic);
      if (found.size() == kTopicsAtOnce) break;
    }
    return found;
  }

  Done<> then(void (Deletion::*next)()) {
    return [self = shared_from_this(), next](const Status& outcome) {
      outcome ? (*self.*next)() : self->give_up(outcome.error());
    };
  }

  void remove_topics() {
    const std::vector<TopicPtr> topics = some_topics();
    if (topics.empty()) return namespaces().have_handlers_forget(space_, then(&Deletion::remove_schemas));
    if (removal_ == NamespaceRemoval::if_empty) return give_up(not_empty());
    Join all(shard_.reply(Errc::outcome_unknown, then(&Deletion::remove_topics)));
    for (const TopicPtr& topic : topics) {
      shard_.commons.registrar->remove(topic, {}, TopicRemoval::always,
                                       [part = all.part()](const Result<TopicPtr>& removed) {
                                         part(removed || removed.is(Errc::not_found) ? Status() : removed.error());
                                       });
    }
  }

  void remove_schemas() {
    shard_.schemas->change<bool>(
        [space = space_](const Catalog& catalog) { return plan_purge(catalog, space); },
        [next = then(&Deletion::erase)](const Result<bool>& purged) { next(purged ? Status() : purged.error()); });
  }

  void erase() {
    // One whose creation was under way when the namespace was closed.
    if (!some_topics().empty()) return remove_topics();
    namespaces().erase(space_, std::move(done_));
  }

  void give_up(Error error) {
    namespaces().reopen(space_,
                        [self = shared_from_this(), error = std::move(error)](const Status&) { self->done_(error); });
  }

  Shard& shard_;
  std::string space_;
  NamespaceRemoval removal_;
  Done<> done_;
};

}  // namespace

void delete_namespace(Shard& shard, std::string space, NamespaceRemoval removal, Done<> done) {
  shard.post_to(0, [space = std::move(space), removal,
                    done = shard.reply(Errc::outcome_unknown, std::move(done))](Shard& first) mutable {
    std::make_shared<Deletion>(first, std::move(space), removal, std::move(done))->start();
  });
}

}  // namespace braid::broker
