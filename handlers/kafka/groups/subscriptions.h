#pragma once
#include <compare>
#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "braid/broker.h"
#include "braid/pattern.h"
#include "kafka/groups/assignors.h"

namespace braid::kafka {

// Finds topics by their Kafka names, as one user sees them.
class TopicFinder {
 public:
  TopicFinder(Broker& broker, Identity identity) : client_(broker.connect(std::move(identity), nullptr)) {}

  // Null if there is none.
  TopicPtr find(std::string_view name) const;
  std::vector<TopicPtr> matching(const Pattern& pattern) const;

 private:
  std::unique_ptr<Client> client_;
};

// Stored.
struct Subscription {
  std::string user;
  std::vector<std::string> names;  // In order, none twice.
  std::string pattern;             // Empty for none.

  void set_names(std::vector<std::string> topics);
  auto operator<=>(const Subscription&) const = default;

  void fields(Wire& wire) {
    wire(user);
    wire(names);
    wire(pattern);
  }
};

// The distinct subscriptions of a group's members, and the topics that each stands for.
class Subscriptions {
 public:
  struct Entry {
    std::size_t members = 0;
    std::size_t index = 0;  // In what resolve() last gave.
    std::optional<Pattern> pattern;
  };

  Subscriptions(Broker& broker, std::string space) : broker_(broker), space_(std::move(space)) {}

  const Entry& add(const Subscription& subscription);
  void remove(const Subscription& subscription);

  // The present topics of each.
  std::vector<std::vector<TopicSize>> resolve();
  TopicFinder finder_for(const std::string& user) const { return {broker_, {user, space_}}; }

 private:
  Broker& broker_;
  std::string space_;
  std::map<Subscription, Entry> entries_;
};

// Changes when a topic appears, grows or goes. Never zero. Stored.
std::int64_t digest_of(const std::vector<std::vector<TopicSize>>& subscriptions);

}  // namespace braid::kafka
