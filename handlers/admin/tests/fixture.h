#pragma once
#include <memory>

#include "admin/tests/support.h"

namespace braid::admin::test {

inline const std::string kOrders = "persistent/public/default/orders";
inline constexpr const char* kFromStart = R"({"ledgerId":-1,"entryId":-1})";

// The admin handler alone.
class Admin : public ApiTest {
 protected:
  explicit Admin(const Authorizer* authorizer = nullptr)
      : ApiTest(
            {.plugins = {braid_plugin()}, .settings = {{"storage.ledger_size", "1KiB"}}, .authorizer = authorizer}) {}

  // An entry for each.
  void publish(const std::vector<std::string>& values, std::string_view topic = "orders") {
    for (const std::string& value : values) broker.publish(topic, {{.timestamp = broker.now(), .value = value}});
  }

  TopicPtr topic(std::string local = "orders", std::string space = "public/default") {
    const Result<TopicPtr> found = broker.client()->find_topic(TopicName{std::move(space), std::move(local)});
    return found ? *found : nullptr;
  }

  std::unique_ptr<Consumer> consume(Client& client, SubscriptionRef subscription, ConsumerOptions options = {}) {
    options.on_deliveries = [](std::span<Delivery> /*deliveries*/) {};
    return std::move(*broker.wait<std::unique_ptr<Consumer>>(
        [&](auto done) { client.subscribe(subscription, std::move(options), std::move(done)); }));
  }

  std::string backlog(std::string_view subscription = "s") {
    return member(get(kOrders + "/stats"), {subscription, "msgBacklog"});
  }
};

}  // namespace braid::admin::test
