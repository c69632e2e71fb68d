#include <algorithm>
#include <map>
#include <memory>
#include <set>
#include <utility>

#include "braid/operations.h"
#include "braid/text.h"
#include "kafka/admin/config_messages.h"
#include "kafka/admin/other_configs.h"
#include "kafka/admin/permissions.h"
#include "kafka/admin/requests.h"
#include "kafka/admin/topic_configs.h"
#include "kafka/names.h"
#include "kafka/share/administration.h"

namespace braid::kafka {
namespace {

// Any name is a group with configs to show, so nothing else bounds the response.
constexpr std::size_t kMaxDescribedGroups = 10'000;

using ResourceId = std::pair<ResourceType, std::string_view>;

Result<TopicPtr> find_topic(const Session& session, std::string_view text) {
  const Result<TopicName> name = from_kafka_name(text, session.space());
  return name ? session.client().find_topic(*name) : name.error();
}

Refusal check_group(const Session& session, Action action, std::string_view group) {
  if (group.empty()) return {Code::invalid_request, "a group's configs need its name"};
  const Status allowed = session.authorize_group(action, group);
  return allowed ? Refusal{} : Refusal{Code::group_authorization_failed, allowed.error().message};
}

Refusal refuse_type(ResourceType type) {
  return {Code::invalid_request,
          concat("this broker has configs for topics, groups and itself, and none for type ", static_cast<int>(type))};
}

void describe(const ConfigSet& configs, const DescribeConfigsRequest& request,
              const DescribeConfigsRequest::Resource& resource, DescribeConfigsResponse::Resource& out) {
  std::set<std::string_view> wanted;
  if (resource.keys) wanted.insert(resource.keys->begin(), resource.keys->end());
  for (const ConfigKey& key : configs.keys) {
    const std::string* value = configs.find(key.name);
    if (value == nullptr || (!wanted.empty() && !wanted.contains(key.name))) continue;
    const bool is_set = configs.values.contains(key.name);
    DescribeConfigsResponse::Config config{.name = std::string(key.name),
                                           .value = *value,
                                           .read_only = resource.type == ResourceType::broker,
                                           .is_default = !is_set,
                                           .source = is_set ? configs.source : ConfigSource::by_default,
                                           .type = key.type};
    if (request.with_documentation) config.documentation = key.documentation;
    if (request.with_synonyms) {
      if (is_set) config.synonyms.push_back({config.name, *value, configs.source});
      if (const auto inherited = configs.defaults.find(key.name); inherited != configs.defaults.end()) {
        const std::string_view name = key.broker_name.empty() ? key.name : key.broker_name;
        config.synonyms.push_back({std::string(name), inherited->second, ConfigSource::by_default});
      }
    }
    out.configs.push_back(std::move(config));
  }
}

Refusal describe(const Session& session, const DescribeConfigsRequest& request,
                 const DescribeConfigsRequest::Resource& resource, DescribeConfigsResponse::Resource& out) {
  if (resource.type == ResourceType::topic) {
    const Result<TopicPtr> topic = find_topic(session, resource.name);
    if (!topic) return to_refusal(topic.error());
    const TopicDefaults defaults = defaults_in(session.shard().broker, session.client(), (*topic)->name.space);
    describe(topic_configs(defaults, **topic, (*topic)->keeps_history), request, resource, out);
    return {};
  }
  if (resource.type == ResourceType::group) {
    if (Refusal refusal = check_group(session, Action::describe, resource.name)) return refusal;
    describe(group_configs(session, resource.name), request, resource, out);
    return {};
  }
  if (resource.type != ResourceType::broker) return refuse_type(resource.type);
  if (Refusal refusal = authorize_on_cluster(session, Action::describe)) return refusal;
  if (resource.name.empty()) return {};  // What was set for all brokers while they ran.
  if (resource.name != concat(kNodeId)) {
    return {Code::invalid_request, concat("this is broker ", kNodeId, ", not ", quote(resource.name))};
  }
  std::vector<ConfigKey> keys;
  describe(broker_configs(session, keys), request, resource, out);
  return {};
}

Refusal check_edits(const ConfigChange& change) {
  std::set<std::string_view> names;
  for (const ConfigEdit& edit : change.edits) {
    const auto refuse = [&edit](std::string_view fault) {
      return Refusal{Code::invalid_request, concat("the config ", quote(edit.name), fault)};
    };
    if (!names.insert(edit.name).second) return refuse(" is named twice");
    if (edit.kind < ConfigEdit::Kind::set || edit.kind > ConfigEdit::Kind::subtract) {
      return refuse(" has an unknown operation");
    }
    if (!edit.value && edit.kind != ConfigEdit::Kind::erase) return refuse(" has no value");
  }
  return {};
}

class Alteration {
 public:
  Alteration(Exchange& exchange, bool validate_only)
      : session_(exchange.session()), results_(exchange), validate_only_(validate_only) {}

  void run(std::vector<IncrementalAlterConfigsRequest::Resource>& resources, bool replaces) {
    std::map<ResourceId, std::size_t> mentions;
    for (const auto& resource : resources) ++mentions[{resource.type, resource.name}];
    results_.response().resources.reserve(resources.size());
    for (auto& [type, name, edits] : resources) {
      Outcome& out = results_.response().resources.emplace_back(Outcome{.type = type, .name = name});
      out.refusal = mentions[{type, name}] > 1 ? Refusal{Code::invalid_request, "the resource is named twice"}
                                               : alter(out, {std::move(edits), replaces});
    }
    results_.arrived();
  }

 private:
  using Outcome = AlterConfigsResponse::Resource;

  // These return what they can tell at once. A later failure goes to `out`.
  Refusal alter(Outcome& out, ConfigChange change) {
    if (Refusal refusal = check_edits(change)) return refusal;
    if (out.type == ResourceType::topic) return alter_topic(out, std::move(change));
    if (out.type == ResourceType::group) return alter_group(out, std::move(change));
    if (out.type != ResourceType::broker) return refuse_type(out.type);
    if (Refusal refusal = authorize_on_cluster(session_, Action::admin)) return refusal;
    return {Code::invalid_request,
            "the broker's configs are read-only: change Braid's settings and restart it, or set the config on a topic"};
  }

  Refusal alter_topic(Outcome& out, ConfigChange change) {
    const Result<TopicPtr> found = find_topic(session_, out.name);
    if (!found) return to_refusal(found.error());
    const Topic& topic = **found;
    const Status allowed = session_.client().authorize(Action::admin, {"topic", topic.name.space, topic.name.local});
    if (!allowed) return to_refusal(allowed.error());
    TopicSpec trial = topic;
    const TopicDefaults defaults = session_.shard().broker.topic_defaults();
    const Status valid = change_topic_configs(defaults, change, trial);
    if (!valid) return {Code::invalid_config, valid.error().message};
    if (validate_only_) return {};

    results_.expect();
    // Another edit may come first, and make this one invalid.
    const auto still_valid = std::make_shared<Status>();
    auto edit = [defaults, change = std::move(change), still_valid](TopicSpec& latest) {
      *still_valid = change_topic_configs(defaults, change, latest);
    };
    session_.client().operations().edit_topic(*found, std::move(edit), [this, &out, still_valid](Status edited) {
      if (edited) edited = *still_valid;
      if (!edited) out.refusal = to_refusal(edited.error());
      if (edited.is(Errc::invalid_argument)) out.refusal.code = Code::invalid_config;
      results_.arrived();
    });
    return {};
  }

  Refusal alter_group(Outcome& out, ConfigChange change) {
    if (Refusal refusal = check_group(session_, Action::admin, out.name)) return refusal;
    ConfigSet configs = group_configs(session_, out.name);
    const Status valid = change_group_configs(change, configs);
    if (!valid) return {Code::invalid_config, valid.error().message};
    if (validate_only_) return {};

    results_.expect();
    auto on_stored = [this, &out, change = std::move(change)](const Status& stored) mutable {
      if (stored.is(Errc::conflict)) {
        out.refusal = alter_group(out, std::move(change));
      } else if (!stored) {
        out.refusal = to_refusal(stored.error());
      } else if (session_.shard().directory.find(session_.space(), out.name) == GroupFamily::share) {
        return follow_share_configs(session_, out.name, [this] { results_.arrived(); });
      }
      results_.arrived();
    };
    session_.shard().group_configs.replace(session_.space(), out.name, configs.values,
                                           lifetime_.guard(std::move(on_stored)));
    return {};
  }

  Session& session_;
  Gathering<AlterConfigsResponse> results_;
  bool validate_only_;
  Lifetime lifetime_;
};

// Returns false for a type that Kafka does not have either.
bool list_resources(const Session& session, ResourceType type, ListConfigResourcesResponse& response) {
  switch (type) {
    case ResourceType::topic:
      for (const TopicPtr& topic : session.client().list_topics(session.space())) {
        response.resources.push_back({to_kafka_name(topic->name, session.space()), type});
      }
      return true;
    case ResourceType::group:
      for (std::string& group : session.shard().group_configs.list(session.space())) {
        if (!check_group(session, Action::describe, group)) response.resources.push_back({std::move(group), type});
      }
      return true;
    case ResourceType::broker:
      response.resources.push_back({concat(kNodeId), type});
      return true;
    case ResourceType::broker_logger:
    case ResourceType::client_metrics:
      return true;
  }
  return false;
}

}  // namespace

void serve(Exchange& exchange, DescribeConfigsRequest& request) {
  DescribeConfigsResponse response;
  std::set<ResourceId> seen;
  std::size_t groups = 0;
  for (const auto& resource : request.resources) {
    if (!seen.emplace(resource.type, resource.name).second) continue;
    DescribeConfigsResponse::Resource out{.type = resource.type, .name = resource.name};
    if (resource.type == ResourceType::group && ++groups > kMaxDescribedGroups) {
      out.refusal = {Code::invalid_request, concat("ask for at most ", kMaxDescribedGroups, " groups at a time")};
    } else {
      out.refusal = describe(exchange.session(), request, resource, out);
    }
    response.resources.push_back(std::move(out));
  }
  exchange.respond(response);
}

void serve(Exchange& exchange, AlterConfigsRequest& request) {
  std::vector<IncrementalAlterConfigsRequest::Resource> resources;
  for (auto& [type, name, settings] : request.resources) {
    resources.push_back({type, std::move(name)});
    for (ConfigSetting& setting : settings) {
      resources.back().edits.push_back({.name = std::move(setting.name), .value = std::move(setting.value)});
    }
  }
  exchange.keep<Alteration>(request.validate_only).run(resources, true);
}

void serve(Exchange& exchange, IncrementalAlterConfigsRequest& request) {
  exchange.keep<Alteration>(request.validate_only).run(request.resources, false);
}

void serve(Exchange& exchange, ListConfigResourcesRequest& request) {
  ListConfigResourcesResponse response{.error = authorize_on_cluster(exchange.session(), Action::describe).code};
  std::set<ResourceType> types(request.types.begin(), request.types.end());
  // Version 0 lists only subscriptions to client metrics.
  if (types.empty() && exchange.version() > 0) types = {ResourceType::topic, ResourceType::broker, ResourceType::group};
  for (const ResourceType type : types) {
    if (response.error == Code::none && !list_resources(exchange.session(), type, response)) {
      response = {.error = Code::unsupported_version};
    }
  }
  exchange.respond(response);
}

}  // namespace braid::kafka
