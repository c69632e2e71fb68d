#pragma once
#include <functional>

#include "braid/monitor.h"
#include "braid/operations.h"
#include "braid/tenancy.h"
#include "harness.h"
#include "line.h"

// What the tests of quotas and of monitoring share.
namespace braid::broker_tests {

using namespace std::chrono_literals;

// Refuses what `forbids` names.
class Veto final : public Authorizer {
 public:
  bool allows(const Identity& identity, Action action, const Resource& resource) const override {
    return !forbids || !forbids(identity, action, resource);
  }
  bool restricts_subjects(const Identity& /*identity*/) const override { return false; }

  std::function<bool(const Identity&, Action, const Resource&)> forbids;
};

class Operation : public ::testing::Test {
 protected:
  explicit Operation(Callback<void(Broker&)> on_start = {}) : probe(std::move(on_start)) {}

  Status try_limit(const std::function<void(NamespacePolicy&)>& edit, const std::string& space = "public/default") {
    return broker.wait([&](auto done) { user->tenancy().edit_namespace_policy(space, edit, std::move(done)); });
  }
  void limit(const std::function<void(NamespacePolicy&)>& edit) { expect_ok(try_limit(edit)); }

  Status try_limit(const TopicPtr& topic, const std::function<void(TopicPolicy&)>& edit) {
    const auto change = [edit](TopicSpec& spec) { edit(spec.policy); };
    return broker.wait([&](auto done) { user->operations().edit_topic(topic, change, std::move(done)); });
  }

  User connect(Line& line, std::size_t shard = 0, Identity identity = {"app", "public/default"}) {
    return {broker, probe.on(shard).connect(std::move(identity), &line)};
  }

  double metric(const std::string& name, const std::string& label = {}) {
    const auto all = broker.wait<std::vector<Metric>>([&](auto done) { user->monitor().metrics(std::move(done)); });
    for (const Metric& one : *all) {
      if (one.name == name && (label.empty() || one.labels.at(0).second == label)) return one.value;
    }
    throw std::runtime_error("no metric is named " + name);
  }
  double dropped(const std::string& reason) { return metric("braid_messages_dropped_total", reason); }

  Veto veto;
  Probe probe;
  TestBroker broker{{.plugins = {Probe::plugin()}, .settings = {{"quotas.hold_buffer", "1MiB"}}, .authorizer = &veto}};
  User user{broker};
};

}  // namespace braid::broker_tests
