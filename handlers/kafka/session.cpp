#include "kafka/session.h"

#include <utility>

#include "braid/audit.h"
#include "kafka/groups/group_calls.h"
#include "kafka/log/topic_rules.h"
#include "kafka/names.h"

namespace braid::kafka {
namespace {

FoundTopic to_found(Result<TopicPtr> topic, Operation operation) {
  if (!topic) return {nullptr, to_code(topic.error(), operation)};
  return {std::move(*topic)};
}

template <typename Handle, typename Open>
Result<Handle*> find_or_open(std::map<PartitionId, std::unique_ptr<Handle>>& handles, const PartitionId& id,
                             Open open) {
  if (const auto known = handles.find(id); known != handles.end()) return known->second.get();
  Result<std::unique_ptr<Handle>> opened = open();
  if (!opened) return opened.error();
  return handles.emplace(id, std::move(*opened)).first->second.get();
}

}  // namespace

Code FoundTopic::check(std::int32_t partition, std::int32_t leader_epoch) const {
  if (!topic) return error;
  if (partition < 0 || static_cast<PartitionIndex>(partition) >= topic->partitions) {
    return Code::unknown_topic_or_partition;
  }
  if (leader_epoch == -1 || leader_epoch == kLeaderEpoch) return Code::none;
  return leader_epoch < kLeaderEpoch ? Code::fenced_leader_epoch : Code::unknown_leader_epoch;
}

Session::Session(Shard& shard, Transport& transport, Identity identity)
    : shard_(shard), transport_(transport), client_(shard.broker.connect(std::move(identity), &transport)) {}

Client& Session::own_client() {
  if (!own_client_) own_client_ = shard_.own_client(space());
  return *own_client_;
}

void Session::post(Task task) const { shard_.broker.loop().post(lifetime_.guard(std::move(task))); }

Status Session::authorize_group(Action action, std::string_view group) const {
  return client_->authorize(action, {kGroupKind, space(), group});
}

void Session::audit(std::string action, std::string_view name, std::string detail, Code outcome) const {
  write_audit({"kafka", client_->identity(), std::move(action), space(), std::string(name), std::move(detail)},
              to_status(outcome));
}

FoundTopic Session::find(std::string_view name) const {
  const Result<TopicName> parsed = from_kafka_name(name, space());
  if (!parsed) return {nullptr, Code::unknown_topic_or_partition};
  return to_found(client_->find_topic(*parsed), Operation::find_by_name);
}

FoundTopic Session::find(const TopicId& id) const { return to_found(client_->find_topic(id), Operation::find_by_id); }

FoundTopic Session::if_consumable(FoundTopic found) const {
  if (!found.topic) return found;
  const TopicName& name = found.topic->name;
  if (client_->authorize(Action::consume, {"topic", name.space, name.local})) return found;
  return {nullptr, Code::topic_authorization_failed};
}

Result<Producer*> Session::producer(const TopicPtr& topic, std::int32_t partition) {
  const PartitionId id{topic->id, static_cast<PartitionIndex>(partition)};
  return find_or_open(producers_, id, [&] { return client_->producer(topic, id.index); });
}

Result<Reader*> Session::reader(const TopicPtr& topic, std::int32_t partition) {
  const PartitionId id{topic->id, static_cast<PartitionIndex>(partition)};
  return find_or_open(readers_, id, [&] { return client_->reader(topic, id.index); });
}

const TopicRules& Session::rules(const TopicPtr& topic) {
  static constexpr TopicRules kDefaults;
  if (topic->properties.empty() && !topic->policy.cleanup) return kDefaults;
  auto& [parsed_from, rules] = rules_[topic->id];
  if (parsed_from != topic) {
    parsed_from = topic;
    rules = std::make_shared<const TopicRules>(rules_of(*topic));
  }
  return *rules;
}

void Session::prune_handles() {
  if (producers_.size() + readers_.size() < prune_at_) return;
  const auto deleted = [this](const auto& handle) { return !client_->find_topic(handle.first.topic); };
  std::erase_if(producers_, deleted);
  std::erase_if(readers_, deleted);
  std::erase_if(rules_, [this](const auto& rules) { return !client_->find_topic(rules.first); });
  prune_at_ = 2 * (producers_.size() + readers_.size()) + kFewHandles;
}

}  // namespace braid::kafka
