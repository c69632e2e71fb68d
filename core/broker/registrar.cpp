#include "broker/registrar.h"

#include <algorithm>

#include "braid/logging.h"
#include "braid/text.h"
#include "broker/consumer_handle.h"
#include "broker/namespaces.h"
#include "broker/partition.h"
#include "broker/partition_host.h"
#include "broker/quota_fields.h"
#include "broker/rates.h"
#include "broker/shard.h"
#include "broker/topic_directory.h"
#include "broker/topic_record.h"

namespace braid::broker {
namespace {

// Past this, the changes to temporary topics wait for the store like any others.
constexpr std::size_t kMaxWritesBehind = 4096;
constexpr std::size_t kTopicsPerPage = 10'000;
constexpr std::int64_t kLargestMessageLimit = std::int64_t{100} << 20;
constexpr std::size_t kMaxPropertyBytes = std::size_t{256} << 10;

Status validate(const TopicSpec& spec) {
  const auto refuse = [&spec](const auto&... reason) {
    return Error{Errc::invalid_argument, concat("topic ", quote(spec.name.full()), ": ", reason...)};
  };
  if (spec.name.local.empty() || spec.name.local.size() > kMaxTopicNameBytes) {
    return refuse("its name needs 1 to ", kMaxTopicNameBytes, " bytes");
  }
  if (spec.partitions < 1 || spec.partitions > kMaxPartitions)
    return refuse("it needs 1 to ", kMaxPartitions, " partitions");
  if (spec.policy.retention_ms.value_or(0) < -1 || spec.policy.retention_bytes.value_or(0) < -1) {
    return refuse("retention cannot be below -1, which means no limit");
  }
  const std::int64_t message_limit = spec.policy.max_message_bytes.value_or(0);
  if (message_limit < 0 || message_limit > kLargestMessageLimit) {
    return refuse("its message size limit must be between 0 and ", kLargestMessageLimit, " bytes");
  }
  const TopicPolicy& policy = spec.policy;
  if (policy.ledger_bytes.value_or(1) < 1 || policy.ledger_ms.value_or(1) < 1) {
    return refuse("its ledgers' size and age must be above zero");
  }
  const std::int64_t min_lag = policy.min_compaction_lag_ms.value_or(0);
  if (policy.tombstone_ms.value_or(0) < 0 || min_lag < 0 || policy.max_compaction_lag_ms.value_or(min_lag) < min_lag) {
    return refuse("no time for compaction can be negative, nor the longest lag below the shortest");
  }
  if (policy.min_dirty_ppm.value_or(0) < 0 || policy.min_dirty_ppm.value_or(0) > 1'000'000) {
    return refuse("the share that must be new for compaction lies between 0 and 1");
  }
  if (policy.message_ttl_ms.value_or(0) < 0) return refuse("its messages' time to live cannot be negative");
  if (const char* fault = fault_in_quotas(policy)) return refuse(fault);
  std::size_t property_bytes = 0;
  for (const auto& [name, text] : spec.properties) property_bytes += name.size() + text.size();
  if (property_bytes > kMaxPropertyBytes) return refuse("its properties exceed ", kMaxPropertyBytes, " bytes");
  return {};
}

bool is_user(const Topic& topic, std::string_view handler) {
  return std::find(topic.used_by.begin(), topic.used_by.end(), handler) != topic.used_by.end();
}

void add_use(Topic& topic, const Use& use) {
  if (!is_user(topic, use.handler)) topic.used_by.push_back(use.handler);
  topic.keeps_history |= use.keeps_history;
  topic.has_subjects |= use.writes_subjects;
  topic.transient &= topic.used_by.size() == 1;
}

TopicPtr with_use(const TopicPtr& topic, const Use& use) {
  if (use.recorded_in(*topic)) return topic;
  auto used = std::make_shared<Topic>(*topic);
  add_use(*used, use);
  return used;
}

}  // namespace

bool Use::recorded_in(const Topic& topic) const {
  return is_user(topic, handler) && (topic.keeps_history || !keeps_history) && (topic.has_subjects || !writes_subjects);
}

void Registrar::seed() {
  std::vector<std::uint32_t> words{static_cast<std::uint32_t>(shard_.commons.incarnation)};
  if (const auto fixed = shard_.commons.options.random_seed) {
    words.push_back(static_cast<std::uint32_t>(*fixed));
  } else {
    std::random_device entropy;
    for (int word = 0; word < 8; ++word) words.push_back(entropy());
  }
  std::seed_seq sequence(words.begin(), words.end());
  random_.seed(sequence);
}

TopicId Registrar::new_id() {
  TopicId id;
  for (std::uint8_t& byte : id) byte = static_cast<std::uint8_t>(random_());
  // Kafka's tools print ids in base64url, where a leading 0xf8 to 0xfb would look like a flag.
  id[0] &= 0x7f;
  id[6] = (id[6] & 0x0f) | 0x40;  // A version 4 UUID.
  id[8] = (id[8] & 0x3f) | 0x80;
  return id;
}

void Registrar::load(Done<> done) { load_after({}, std::make_shared<std::vector<TopicPtr>>(), std::move(done)); }

void Registrar::load_after(std::string key, std::shared_ptr<std::vector<TopicPtr>> topics, Done<> done) {
  auto on_page = [this, topics, done = std::move(done)](Result<std::vector<MetaItem>> page) mutable {
    if (!page) return done(page.error());
    for (const MetaItem& item : *page) {
      Result<TopicRecord> record = decode_topic(item.key, item.value);
      if (!record) return done(record.error());
      if (record->deleted || record->topic.transient) {
        remove_data(record->topic.id, record->topic.partitions);
      } else {
        topics->push_back(std::make_shared<const Topic>(std::move(record->topic)));
      }
    }
    if (!page->empty()) return load_after(page->back().key, std::move(topics), std::move(done));
    shard_.on_every_shard(
        [topics](Shard& shard, Done<> installed) {
          for (const TopicPtr& topic : *topics) shard.topics->commit(topic->id, topic);
          installed({});
        },
        std::move(done));
  };
  shard_.metadata->list(std::string(kTopicKeyPrefix), std::move(key), kTopicsPerPage, std::move(on_page));
}

void Registrar::create(TopicSpec spec, Use use, Creation creation, Done<TopicPtr> done) {
  const TopicName name = spec.name;
  // A namespace's deletion cannot see a topic that is still being stored, so that one takes itself back.
  if (!shard_.topics->find(name)) {
    done = [this, done = std::move(done)](Result<TopicPtr> made) mutable {
      if (!made || shard_.namespaces->contains((*made)->name.space)) return done(std::move(made));
      remove(*made, {}, TopicRemoval::always,
             [gone = no_such_namespace((*made)->name.space), done = std::move(done)](const Result<TopicPtr>&) {
               done(gone);
             });
    };
  }
  auto decide = [this, spec = std::move(spec), use = std::move(use),
                 creation](const TopicPtr& old) -> Result<TopicPtr> {
    if (old && creation == Creation::must_be_new) {
      return Error{Errc::already_exists, concat("topic ", quote(spec.name.full()), " already exists")};
    }
    if (old) return old;
    if (!shard_.namespaces->contains(spec.name.space)) {
      return Error{Errc::not_found,
                   concat("namespace ", quote(spec.name.space), " does not exist; add it to the setting namespaces")};
    }
    if (const Status valid = validate(spec); !valid) return valid.error();
    if (const Status room = check_room_in(spec.name.space); !room) return room.error();
    if (creation == Creation::for_subjects &&
        shard_.topics->made_for_subjects() + subject_topics_coming_ >= shard_.commons.options.max_subject_topics) {
      return Error{Errc::limit_reached, "topics.max_from_subjects is reached"};
    }
    auto topic = std::make_shared<Topic>(Topic{spec, new_id(), shard_.loop.now()});
    topic->partitioned |= spec.partitions > 1;
    topic->made_for_subjects = creation == Creation::for_subjects;
    add_use(*topic, use);
    return TopicPtr(std::move(topic));
  };
  enqueue(name, {std::move(decide), std::move(done)});
}

Status Registrar::check_room_in(const std::string& space) const {
  const std::int64_t limit = shard_.namespaces->policy_of(space).max_topics.value_or(-1);
  if (limit < 0 || shard_.topics->count_in(space) + static_cast<std::int64_t>(spaces_of_coming_.count(space)) < limit) {
    return {};
  }
  shard_.meters->count_refusal(Quota::topics);
  return Error{Errc::limit_reached,
               concat("namespace ", quote(space), " is at its limit of ", limit, limit == 1 ? " topic" : " topics")};
}

void Registrar::record_use(const TopicPtr& topic, Use use, Done<TopicPtr> done) {
  auto decide = [use = std::move(use)](const TopicPtr& old) -> Result<TopicPtr> { return with_use(old, use); };
  enqueue_for(topic, {std::move(decide), std::move(done)});
}

void Registrar::alter(const TopicPtr& topic, TopicChange change, Done<TopicPtr> done) {
  if (change.partitions) {
    done = [this, done = std::move(done)](Result<TopicPtr> altered) mutable {
      altered ? follow_growth(*altered, std::move(done)) : done(std::move(altered));
    };
  }
  auto decide = [change = std::move(change)](const TopicPtr& old) -> Result<TopicPtr> {
    auto next = std::make_shared<Topic>(*old);
    next->partitions = change.partitions.value_or(old->partitions);
    next->partitioned |= next->partitions > 1;
    next->policy = change.policy.value_or(old->policy);
    next->properties = change.properties.value_or(old->properties);
    next->terminated |= change.terminate;
    if (next->partitions < old->partitions) {
      return Error{Errc::invalid_argument, concat("topic ", quote(old->name.full()), " has ", old->partitions,
                                                  " partitions and can only grow")};
    }
    if (const Status valid = validate(*next); !valid) return valid.error();
    return TopicPtr(std::move(next));
  };
  enqueue_for(topic, {std::move(decide), std::move(done)});
}

void Registrar::edit(const TopicPtr& topic, Callback<void(TopicSpec&)> change, Done<TopicPtr> done) {
  auto decide = [change = std::move(change)](const TopicPtr& old) -> Result<TopicPtr> {
    TopicSpec spec = *old;
    change(spec);
    if (spec.policy == old->policy && spec.properties == old->properties) return old;
    auto next = std::make_shared<Topic>(*old);
    next->policy = spec.policy;
    next->properties = std::move(spec.properties);
    if (const Status valid = validate(*next); !valid) return valid.error();
    return TopicPtr(std::move(next));
  };
  enqueue_for(topic, {std::move(decide), std::move(done)});
}

// The topic has grown whatever becomes of this, and its first partition tries again by itself.
void Registrar::follow_growth(const TopicPtr& topic, Done<TopicPtr> done) {
  Done<> followed =
      shard_.reply<void>(Errc::outcome_unknown, [topic, done = std::move(done)](const Status&) { done(topic); });
  send_to_partition(shard_, {topic->id, 0}, [followed = std::move(followed)](Result<Partition*> first) mutable {
    if (first) (*first)->subscriptions().follow_growth(std::move(followed));
  });
}

void Registrar::remove(const TopicPtr& topic, std::string handler, TopicRemoval removal, Done<TopicPtr> done) {
  auto decide = [handler = std::move(handler), removal](const TopicPtr& old) -> Result<TopicPtr> {
    if (removal == TopicRemoval::unless_shared && old->used_by != std::vector{handler}) {
      return Error{Errc::busy, concat("topic ", quote(old->name.full()), " is used by another protocol")};
    }
    return TopicPtr();
  };
  enqueue_for(topic, {std::move(decide), std::move(done)});
}

// For a change to this very topic, and not to a later one of its name.
void Registrar::enqueue_for(const TopicPtr& topic, Change change) {
  auto decide = [topic, decide = std::move(change.decide)](const TopicPtr& old) -> Result<TopicPtr> {
    if (!old || old->id != topic->id) return no_such_topic(topic->name);
    return decide(old);
  };
  enqueue(topic->name, {std::move(decide), std::move(change.done)});
}

void Registrar::enqueue(const TopicName& name, Change change) {
  std::list<Change>& queue = queues_[name];
  queue.push_back(std::move(change));
  if (queue.size() == 1) work_on(name);
}

void Registrar::work_on(const TopicName& name) {
  const TopicPtr old = shard_.topics->find(name);
  for (std::list<Change>& queue = queues_.at(name); !queue.empty(); queue.pop_front()) {
    Result<TopicPtr> next = queue.front().decide(old);
    if (next && *next != old) return store(old, *next);
    queue.front().done(std::move(next));
  }
  queues_.erase(name);
}

void Registrar::store(const TopicPtr& old, const TopicPtr& next) {
  const TopicPtr subject = next ? next : old;
  if (!old) count_as_coming(*next, true);
  auto on_stored = [this, subject, next, coming = !old](Result<MetaVersion> stored) {
    if (!stored) {
      if (coming) count_as_coming(*next, false);
      return finish(subject->name, stored.error());
    }
    announce(subject->id, next, [this, subject, next](const Status&) {
      if (!next) remove_data(subject->id, subject->partitions);
      finish(subject->name, next);
    });
  };
  if (is_temporary(*subject) && writes_behind_ < kMaxWritesBehind) {
    if (!old) store_behind(*next);
    if (!old || !next) return shard_.loop.post([on_stored] { on_stored(kAbsent); });
  }
  shard_.metadata->put(topic_key(subject->id), encode_topic(*subject, !next), kAnyVersion, std::move(on_stored));
}

void Registrar::count_as_coming(const Topic& topic, bool coming) {
  if (topic.made_for_subjects) subject_topics_coming_ += coming ? 1 : -1;
  coming ? static_cast<void>(spaces_of_coming_.insert(topic.name.space))
         : static_cast<void>(spaces_of_coming_.erase(spaces_of_coming_.find(topic.name.space)));
}

// The record only tells the next start whose data to remove. It is on its way before any such data can be.
void Registrar::store_behind(const Topic& topic) {
  ++writes_behind_;
  shard_.metadata->put(topic_key(topic.id), encode_topic(topic, false), kAnyVersion,
                       [this, name = topic.name](const Result<MetaVersion>& stored) {
                         --writes_behind_;
                         if (stored || stopping_) return;
                         write_log(LogLevel::warning, concat("a crash would leave the data of ", quote(name.full()),
                                                             " behind: ", stored.error().message));
                       });
}

void Registrar::announce(const TopicId& id, const TopicPtr& topic, Done<> done) {
  const auto stage = [id, topic](Shard& shard, Done<> staged) {
    shard.topics->stage(id, topic);
    shard.partitions->on_topic_changed(id, topic, std::move(staged));
  };
  const auto commit = [this, id, topic](Shard& shard, Done<> committed) {
    const TopicPtr old = shard.topics->find(id);
    shard.topics->commit(id, topic);
    if (!old && &shard == &shard_) count_as_coming(*topic, false);
    if (old && !same_rates(old->policy, topic ? topic->policy : TopicPolicy{})) shard.rates->on_topic_changed(*old);
    shard.consumers->on_topic_changed(id, topic);
    committed({});
  };
  shard_.on_every_shard(stage, [this, commit, done = std::move(done)](const Status&) mutable {
    shard_.on_every_shard(commit, std::move(done));
  });
}

void Registrar::finish(const TopicName& name, Result<TopicPtr> outcome) {
  std::list<Change>& queue = queues_.at(name);
  queue.front().done(std::move(outcome));
  queue.pop_front();
  work_on(name);
}

void Registrar::remove_data(const TopicId& id, PartitionIndex partitions) {
  const auto report = [this, id](const Status& status) {
    if (status || stopping_) return;
    write_log(LogLevel::warning, concat("the data of the deleted ", topic_key(id),
                                        " stays until the next start: ", status.error().message));
  };
  ++writes_behind_;
  Join all([this, id, report](const Status& removed) {
    --writes_behind_;
    if (!removed) return report(removed);
    shard_.metadata->erase(topic_key(id), kAnyVersion, report);
  });
  for (PartitionIndex index = 0; index < partitions; ++index) Partition::destroy(shard_, {id, index}, all.part());
}

}  // namespace braid::broker
