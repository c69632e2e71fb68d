#pragma once
#include <list>
#include <map>
#include <memory>
#include <random>
#include <set>
#include <string>
#include <vector>

#include "braid/client.h"
#include "braid/topic.h"

namespace braid::broker {

struct Shard;

// What a handler's use of a topic means for the topic.
struct Use {
  std::string handler;
  bool keeps_history = false;
  bool writes_subjects = false;
  bool administers = false;  // As in PluginInfo.

  bool recorded_in(const Topic& topic) const;
  bool reaches(const TopicName& topic) const {
    return topic.private_to.empty() || topic.private_to == handler || administers;
  }
};

enum class Creation : std::uint8_t {
  must_be_new,
  or_find,
  for_subjects,  // Like or_find, but within the limit on such topics (else limit_reached).
};

// Makes every change to a topic: one at a time per name, durable first, then known to all shards.
class Registrar {
 public:
  explicit Registrar(Shard& shard) : shard_(shard) {}

  // Gives every shard the stored topics, and finishes deletions that a crash interrupted.
  void load(Done<> done);

  void create(TopicSpec spec, Use use, Creation creation, Done<TopicPtr> done);
  void record_use(const TopicPtr& topic, Use use, Done<TopicPtr> done);
  void alter(const TopicPtr& topic, TopicChange change, Done<TopicPtr> done);
  // `change` gets the topic as all earlier changes have left it, and may alter its policy and properties.
  void edit(const TopicPtr& topic, Callback<void(TopicSpec&)> change, Done<TopicPtr> done);
  void remove(const TopicPtr& topic, std::string handler, TopicRemoval removal, Done<TopicPtr> done);

  // Call seed() first, once the start is counted.
  void seed();
  TopicId new_id();
  // A removal of data that the stop cuts short is no fault: the next start finishes it.
  void expect_stop() { stopping_ = true; }

 private:
  // From the topic as it is (or null) to what it shall be (null to delete it).
  using Decision = Callback<Result<TopicPtr>(const TopicPtr&)>;
  struct Change {
    Decision decide;
    Done<TopicPtr> done;
  };

  void load_after(std::string key, std::shared_ptr<std::vector<TopicPtr>> topics, Done<> done);
  void enqueue(const TopicName& name, Change change);
  void enqueue_for(const TopicPtr& topic, Change change);
  Status check_room_in(const std::string& space) const;
  void work_on(const TopicName& name);
  void store(const TopicPtr& old, const TopicPtr& next);
  void count_as_coming(const Topic& topic, bool coming);
  void store_behind(const Topic& topic);
  void announce(const TopicId& id, const TopicPtr& topic, Done<> done);
  void finish(const TopicName& name, Result<TopicPtr> outcome);
  void follow_growth(const TopicPtr& topic, Done<TopicPtr> done);
  void remove_data(const TopicId& id, PartitionIndex partitions);

  Shard& shard_;
  std::mt19937_64 random_;
  std::map<TopicName, std::list<Change>> queues_;
  std::int64_t subject_topics_coming_ = 0;
  std::multiset<std::string> spaces_of_coming_;  // Of the topics that are being made.
  std::size_t writes_behind_ = 0;                // Records and removals that nobody waits for.
  bool stopping_ = false;
};

}  // namespace braid::broker
