#pragma once
#include <cstddef>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "kafka/share/calls.h"
#include "kafka/share/group_context.h"

namespace braid::kafka::share {

// Makes, moves and deletes a share group's subscriptions. A topic is in the Table before its first
// subscription is made and until its last is gone, so that no crash leaves one that nobody would delete.
// One asynchronous call at a time.
class Positions {
 public:
  explicit Positions(GroupContext& group);

  std::vector<TopicId> topics() const;
  // A subscription that exists is moved only if `overwrite`. `done` gets a code for each position.
  void place(const std::string& user, std::vector<Position> positions, bool overwrite,
             Callback<void(std::vector<Code>)> done);

  // Gives the subscriptions the rules that the group's configs call for. One that fails gets them at its next fetch.
  void set_rules(Task done);

  // These mark topics for purge(). False if the group has no position in this one.
  bool condemn(const std::string& user, const TopicId& topic);
  void condemn_all();
  bool has_condemned() const { return !condemned_.empty(); }
  // Call it once the marks are durable. What fails stays marked.
  void purge(Done<> done);

 private:
  static constexpr std::size_t kFewTopics = 16;

  void store(const TopicId& topic);
  void erase(const TopicId& topic);
  void erase_deleted_topics();
  void place_one(Client& client, const Position& position, bool overwrite, Done<> done);
  void purge_one(const TopicId& topic, Done<> done);

  GroupContext& group_;
  std::string subscription_;
  std::map<TopicId, std::string> users_;  // Who made the topic's subscriptions, or had them deleted.
  std::set<TopicId> condemned_;
  std::size_t prune_at_ = kFewTopics;
};

}  // namespace braid::kafka::share
