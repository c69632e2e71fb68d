#pragma once
#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "braid/topic.h"

namespace braid::broker {

// One shard's copy of all topics. A change is staged on every shard before any commits it, so an
// owner knows of whatever a client can ask it for.
class TopicDirectory {
 public:
  // What clients see. Null if there is no such topic.
  TopicPtr find(const TopicName& name) const;
  TopicPtr find(const TopicId& id) const;
  std::vector<TopicPtr> list(std::string_view space, std::string_view private_to = {}) const;
  std::vector<TopicPtr> list_with_subjects(std::string_view space) const;
  const std::map<TopicId, TopicPtr>& all() const { return by_id_; }
  // Private ones included.
  std::int64_t count_in(std::string_view space) const;
  std::int64_t made_for_subjects() const { return made_for_subjects_; }

  // What owners see.
  TopicPtr find_staged(const TopicId& id) const;

  // A null topic deletes.
  void stage(const TopicId& id, TopicPtr topic) { staged_[id] = std::move(topic); }
  void commit(const TopicId& id, const TopicPtr& topic);

 private:
  struct ByName {
    using is_transparent = void;
    bool operator()(const TopicPtr& a, const TopicPtr& b) const { return a->name < b->name; }
    bool operator()(const TopicPtr& a, const TopicName& b) const { return a->name < b; }
    bool operator()(const TopicName& a, const TopicPtr& b) const { return a < b->name; }
  };
  using NameIndex = std::set<TopicPtr, ByName>;

  static std::vector<TopicPtr> select(const NameIndex& index, std::string_view space, std::string_view private_to);

  std::map<TopicId, TopicPtr> by_id_;
  NameIndex by_name_;
  NameIndex with_subjects_;
  std::map<TopicId, TopicPtr> staged_;
  std::map<std::string, std::int64_t, std::less<>> counts_;  // By namespace.
  std::int64_t made_for_subjects_ = 0;
};

Error no_such_topic(const TopicName& name);

}  // namespace braid::broker
