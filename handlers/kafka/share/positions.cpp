#include "kafka/share/positions.h"

#include <memory>
#include <utility>

#include "kafka/share/countdown.h"

namespace braid::kafka::share {
namespace {

std::string key_of(const TopicId& topic) { return std::string(kTopicPrefix).append(topic.begin(), topic.end()); }

}  // namespace

Positions::Positions(GroupContext& group) : group_(group), subscription_(subscription_name(group.space(), group.id())) {
  group_.table().scan(kTopicPrefix, [this](std::string_view /*key*/, std::string_view value) {
    TopicId topic{};
    std::string user;
    bool condemned = false;
    unpack(value, topic, user, condemned);
    users_[topic] = std::move(user);
    if (condemned) condemned_.insert(topic);
  });
}

std::vector<TopicId> Positions::topics() const {
  std::vector<TopicId> topics;
  topics.reserve(users_.size());
  for (const auto& [topic, user] : users_) topics.push_back(topic);
  return topics;
}

void Positions::place(const std::string& user, std::vector<Position> positions, bool overwrite,
                      Callback<void(std::vector<Code>)> done) {
  for (const Position& position : positions) {
    if (users_.try_emplace(position.topic, user).second) store(position.topic);
  }
  if (users_.size() >= prune_at_) erase_deleted_topics();
  group_.table().commit([this, &client = group_.client_of(user), positions = std::move(positions), overwrite,
                         done = std::move(done)]() mutable {
    const auto codes = std::make_shared<std::vector<Code>>(positions.size());
    const Countdown all([codes, done = std::move(done)] { done(std::move(*codes)); });
    for (std::size_t i = 0; i < positions.size(); ++i) {
      place_one(client, positions[i], overwrite, [&code = (*codes)[i], part = all.expect()](const Status& placed) {
        if (!placed) code = to_code(placed.error(), Operation::read);
        part.arrived();
      });
    }
    all.arrived();
  });
}

void Positions::place_one(Client& client, const Position& position, bool overwrite, Done<> done) {
  const Result<TopicPtr> topic = client.find_topic(position.topic);
  if (!topic) return done(topic.error());
  const SubscriptionRef subscription{*topic, static_cast<PartitionIndex>(position.partition), subscription_};
  auto on_made = [&client, subscription, offset = position.offset, overwrite,
                  done = std::move(done)](const Status& made) mutable {
    if (!made || !overwrite) return done(made);
    client.seek_subscription(subscription, offset, std::move(done));
  };
  const SubscriptionRules rules = rules_of(group_.shard().group_configs.settings_of(group_.space(), group_.id()));
  client.create_subscription(subscription, {Persistence::durable, position.offset, rules}, std::move(on_made));
}

void Positions::set_rules(Task done) {
  const SubscriptionRules rules = rules_of(group_.shard().group_configs.settings_of(group_.space(), group_.id()));
  const Countdown all(std::move(done));
  for (const auto& [id, user] : users_) {
    Client& client = group_.own_client();
    const Result<TopicPtr> topic = client.find_topic(id);
    if (!topic) continue;
    client.set_rules({*topic, std::nullopt, subscription_}, rules,
                     [part = all.expect()](const Status&) { part.arrived(); });
  }
  all.arrived();
}

bool Positions::condemn(const std::string& user, const TopicId& topic) {
  const auto found = users_.find(topic);
  if (found == users_.end()) return false;
  found->second = user;
  condemned_.insert(topic);
  store(topic);
  return true;
}

void Positions::condemn_all() {
  for (const auto& [topic, user] : users_) condemn(user, topic);
}

void Positions::purge(Done<> done) {
  const auto outcome = std::make_shared<Status>();
  const Countdown all([outcome, done = std::move(done)] { done(*outcome); });
  for (const TopicId& topic : std::vector(condemned_.begin(), condemned_.end())) {
    purge_one(topic, [this, topic, outcome, part = all.expect()](const Status& deleted) {
      if (deleted || deleted.is(Errc::not_found)) {
        erase(topic);
      } else {
        *outcome = deleted;
      }
      part.arrived();
    });
  }
  all.arrived();
}

void Positions::purge_one(const TopicId& topic, Done<> done) {
  Client& client = group_.own_client();
  const Result<TopicPtr> found = client.find_topic(topic);
  if (!found) return done(found.error());
  client.delete_subscription({*found, std::nullopt, subscription_}, {.force = true}, std::move(done));
}

void Positions::store(const TopicId& topic) {
  TopicId id = topic;
  bool condemned = condemned_.contains(topic);
  group_.table().put(key_of(topic), pack(id, users_.at(topic), condemned));
}

void Positions::erase(const TopicId& topic) {
  group_.table().erase(key_of(topic));
  users_.erase(topic);
  condemned_.erase(topic);
}

void Positions::erase_deleted_topics() {
  for (const TopicId& topic : topics()) {
    if (group_.own_client().find_topic(topic).is(Errc::not_found)) erase(topic);
  }
  prune_at_ = 2 * users_.size() + kFewTopics;
}

}  // namespace braid::kafka::share
