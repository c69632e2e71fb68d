#pragma once
#include <gtest/gtest.h>

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "braid/formats.h"
#include "braid/testing.h"
#include "braid/text.h"

namespace braid::broker_tests {

using Strings = std::vector<std::string>;
using testing::TestBroker;
using testing::TestOptions;

inline TopicName named(std::string local) { return {std::string(kDefaultNamespace), std::move(local)}; }

template <typename T>
T expect_value(Result<T> result) {
  if (!result) throw std::runtime_error(result.error().message);
  return std::move(*result);
}

inline void expect_ok(const Status& status) {
  if (!status) throw std::runtime_error(status.error().message);
}

inline Batch batch_of(const Strings& values) {
  BatchBuilder builder;
  for (const std::string& value : values) builder.add({.timestamp = 1, .value = value});
  return builder.finish();
}

// A consumer and all that it was given.
struct Inbox {
  struct Item {
    PartitionId source;
    Offset offset;
    std::string value;
    std::uint32_t redeliveries;
    bool seen_before;
    Discard cause;
  };

  void note(std::span<const Delivery> deliveries);
  ConsumerOptions wire(ConsumerOptions options);
  // The values that came since the last call.
  Strings take();
  void acknowledge(std::size_t item) const;

  std::vector<Item> items;
  std::size_t taken = 0;
  std::optional<Errc> closed;
  std::map<PartitionIndex, bool> active;
  std::unique_ptr<Consumer> consumer;
};

// A Client whose calls run to their end. They throw on an error unless they return it.
class User {
 public:
  explicit User(TestBroker& broker, std::size_t shard = 0) : broker_(&broker), client_(broker.client(shard)) {}
  User(TestBroker& broker, std::unique_ptr<Client> client) : broker_(&broker), client_(std::move(client)) {}

  Client* operator->() const { return client_.get(); }

  Result<TopicPtr> try_create(TopicSpec spec);
  TopicPtr open(const std::string& name, PartitionIndex partitions = 1);
  Status remove(const TopicPtr& topic, TopicRemoval removal = TopicRemoval::always);
  Result<Appended> append(const TopicPtr& topic, const Strings& values, Mark mark = {}, PartitionIndex partition = 0);
  Status publish_subject(const std::string& subject, const std::string& value, bool retain = false,
                         Assurance assurance = Assurance::at_least_once);
  PartitionStatus status(const TopicPtr& topic);

  void create_subscription(const SubscriptionRef& subscription, SubscriptionOptions options = {});
  SubscriptionStatus status(const SubscriptionRef& subscription);
  Result<std::unique_ptr<Inbox>> try_subscribe(const SubscriptionRef& subscription, ConsumerOptions options);
  // Creates a durable subscription unless `options` say otherwise.
  std::unique_ptr<Inbox> subscribe(const SubscriptionRef& subscription, std::int64_t credit,
                                   ConsumerOptions options = {});
  void sync(const Inbox& inbox);

  void change_filters(FilterChange change);
  std::unique_ptr<Inbox> consume_matches(const std::string& subscriber, std::int64_t credit = 1'000'000);
  Strings retained(const std::string& filter);

 private:
  TestBroker* broker_;
  std::unique_ptr<Client> client_;
};

// A handler named "probe", which keeps no history. It runs `on_start` on each shard.
class Probe {
 public:
  explicit Probe(Callback<void(Broker&)> on_start = {});
  ~Probe();

  static const PluginInfo* plugin();
  Broker& on(std::size_t shard) const { return *brokers_.at(shard); }
  std::unique_ptr<Client> client(std::size_t shard = 0, const std::string& user = "probe") const {
    return on(shard).connect({user, std::string(kDefaultNamespace)}, nullptr);
  }

 private:
  class ProbeProtocol;

  Callback<void(Broker&)> on_start_;
  std::map<std::size_t, Broker*> brokers_;
};

}  // namespace braid::broker_tests
