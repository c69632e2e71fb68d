#include "kafka/share/share_session.h"

#include <limits>

#include "kafka/share/calls.h"

namespace braid::kafka {

// By group and member.
class ShareSessions : public std::map<std::pair<std::string, std::string>, share::ShareSession> {};

namespace share {
namespace {

constexpr std::size_t kMaxSessionsPerConnection = 100;

PartitionId id_of(const TopicId& topic, std::int32_t index) { return {topic, static_cast<PartitionIndex>(index)}; }

// Clients give up on a partition error that they do not expect, such as any about a group.
Code partition_code(Code group_error) {
  return group_error == Code::coordinator_not_available ? Code::not_leader_or_follower : Code::unknown_server_error;
}

}  // namespace

ShareSession::ShareSession(Session& session, std::string group, std::string member)
    : session_(session), group_(std::move(group)), member_(std::move(member)) {}

bool ShareSession::begin_request(std::int32_t epoch) {
  if (epoch == ShareSessionRef::kOpen) {
    forgotten_.merge(std::exchange(fetched_, {}));
  } else if (epoch != ShareSessionRef::kClose && epoch != next_epoch_) {
    return false;
  }
  next_epoch_ = epoch % std::numeric_limits<std::int32_t>::max() + 1;
  const GroupSettings chosen = settings();
  lock_duration_ = chosen.share_lock_duration.value_or(session_.shard().options.share_lock_duration);
  rules_ = rules_of(chosen);
  return true;
}

void ShareSession::change_fetched(const ShareFetchRequest& request) {
  for (const ShareTopic& topic : request.topics) {
    for (const ShareTopic::Partition& partition : topic.partitions) fetched_.insert(id_of(topic.id, partition.index));
  }
  for (const ShareFetchRequest::Forgotten& topic : request.forgotten) {
    for (const std::int32_t index : topic.partitions) forgotten_.insert(fetched_.extract(id_of(topic.id, index)));
  }
  std::erase_if(forgotten_, [this](const PartitionId& id) {
    const auto found = partitions_.find(id);
    if (found == partitions_.end() || fetched_.contains(id)) return true;
    if (found->second.has_locks()) return false;
    partitions_.erase(found);
    return true;
  });
}

SharePartition& ShareSession::partition(const TopicPtr& topic, PartitionIndex index) {
  const PartitionId id{topic->id, index};
  if (const auto found = partitions_.find(id); found != partitions_.end()) return found->second;
  const SubscriptionRef subscription{topic, index, subscription_name(session_.space(), group_)};
  return partitions_.try_emplace(id, session_, subscription).first->second;
}

void ShareSession::attach(const std::vector<SharePartition*>& partitions, const Report& report, Task done) {
  const auto unplaced = std::make_shared<std::vector<SharePartition*>>();
  const Countdown all([this, unplaced, &report, done = std::move(done)]() mutable {
    unplaced->empty() ? done() : make_positions(*unplaced, report, std::move(done));
  });
  for (SharePartition* partition : partitions) {
    partition->attach(rules_, [partition, unplaced, &report, part = all.expect()](const Status& attached) {
      if (attached.is(Errc::not_found)) {
        unplaced->push_back(partition);
      } else if (!attached) {
        report(partition->id(), refusal_for(attached.error()));
      }
      part.arrived();
    });
  }
  all.arrived();
}

// The group makes its subscriptions itself, so that none can appear behind its deletion.
void ShareSession::make_positions(const std::vector<SharePartition*>& partitions, const Report& report, Task done) {
  const auto positions = std::make_shared<std::vector<Position>>();
  auto on_made = [this, positions, &report, done = std::move(done)](const Outcomes& made) mutable {
    const Countdown all(std::move(done));
    for (std::size_t i = 0; i < positions->size(); ++i) {
      const PartitionId id = id_of((*positions)[i].topic, (*positions)[i].partition);
      const Code error = made.error == Code::none ? made.each[i] : partition_code(made.error);
      if (error != Code::none) {
        report(id, {error, made.message});
        continue;
      }
      partitions_.at(id).attach(rules_, [id, &report, part = all.expect()](const Status& attached) {
        if (!attached) report(id, refusal_for(attached.error()));
        part.arrived();
      });
    }
    all.arrived();
  };
  const Countdown found([this, positions, on_made = std::move(on_made)]() mutable {
    call_group<Outcomes>(session_, group_, {Call::start_at}, std::move(on_made), *positions);
  });
  const Duration lookback = settings().share_lookback;
  for (SharePartition* partition : partitions) {
    partition->find_start(lookback,
                          [id = partition->id(), positions, &report, part = found.expect()](Result<Offset> start) {
                            if (start) {
                              positions->push_back({id.topic, static_cast<std::int32_t>(id.index), *start});
                            } else {
                              report(id, refusal_for(start.error()));
                            }
                            part.arrived();
                          });
  }
  found.arrived();
}

void ShareSession::acknowledge(const std::vector<ShareTopic>& topics, bool may_renew, const Report& report, Task done) {
  std::set<PartitionId> settled;
  for (const ShareTopic& topic : topics) {
    const FoundTopic found = session_.if_consumable(session_.find(topic.id));
    for (const ShareTopic::Partition& partition : topic.partitions) {
      if (partition.acknowledgements.empty()) continue;
      const PartitionId id = id_of(topic.id, partition.index);
      Refusal refusal = acknowledge(found, partition, may_renew);
      if (!refusal) settled.insert(id);
      report(id, std::move(refusal));
    }
  }
  const Countdown all(std::move(done));
  for (const PartitionId& id : settled) {
    partitions_.at(id).sync([id, &report, part = all.expect()](const Status& synced) {
      if (!synced) report(id, refusal_for(synced.error()));
      part.arrived();
    });
  }
  all.arrived();
}

Refusal ShareSession::acknowledge(const FoundTopic& found, const ShareTopic::Partition& partition, bool may_renew) {
  if (const Code error = found.check(partition.index); error != Code::none) return {error};
  const auto held = partitions_.find(id_of(found.topic->id, partition.index));
  if (held == partitions_.end()) return {Code::invalid_record_state, "the member holds no record of this partition"};
  return held->second.acknowledge(partition.acknowledgements, may_renew, lock_duration_);
}

void ShareSession::close(Task done) {
  const Countdown all(
      [&sessions = *session_.share_sessions(), key = std::pair(group_, member_), done = std::move(done)] {
        sessions.erase(key);
        done();
      });
  for (auto& [id, partition] : partitions_) {
    if (!partition.has_locks()) continue;
    partition.release_all();
    // A failure releases them too.
    partition.sync([part = all.expect()](const Status& /*synced*/) { part.arrived(); });
  }
  all.arrived();
}

GroupSettings ShareSession::settings() const {
  return session_.shard().group_configs.settings_of(session_.space(), group_);
}

Entered enter_session(Session& session, const ShareSessionRef& named) {
  const std::pair key(named.group.value_or(""), named.member.value_or(""));
  const auto& [group, member] = key;
  if (NullableString fault = fault_of_ids(group, member)) return {nullptr, {Code::invalid_request, std::move(fault)}};
  if (const Status allowed = session.authorize_group(Action::consume, group); !allowed) {
    return {nullptr, {Code::group_authorization_failed, allowed.error().message}};
  }

  if (!session.share_sessions()) session.share_sessions() = std::make_shared<ShareSessions>();
  ShareSessions& sessions = *session.share_sessions();
  auto found = sessions.find(key);
  if (found == sessions.end()) {
    if (named.epoch != ShareSessionRef::kOpen) return {nullptr, {Code::share_session_not_found}};
    if (sessions.size() >= kMaxSessionsPerConnection) {
      return {nullptr,
              {Code::share_session_limit_reached,
               concat("a connection can have ", kMaxSessionsPerConnection, " share sessions")}};
    }
    found = sessions.try_emplace(key, session, group, member).first;
  }
  if (!found->second.begin_request(named.epoch)) return {nullptr, {Code::invalid_share_session_epoch}};
  return {&found->second};
}

}  // namespace share
}  // namespace braid::kafka
