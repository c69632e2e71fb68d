#include <algorithm>
#include <map>
#include <optional>
#include <set>
#include <utility>

#include "braid/logging.h"
#include "braid/tenancy.h"
#include "braid/text.h"
#include "kafka/admin/requests.h"
#include "kafka/admin/topic_configs.h"
#include "kafka/admin/topic_messages.h"
#include "kafka/names.h"

namespace braid::kafka {
namespace {

constexpr std::int32_t kDefaultCount = -1;
constexpr std::size_t kMaxTopicsPerCreation = 10'000;

// Kafka takes two names for the same if they differ only where one has '.' and the other '_'.
class Lookalikes {
 public:
  explicit Lookalikes(const Client& client) : client_(client) {}

  TopicPtr find(const TopicName& name) {
    if (!is_portable_name(name.local)) return nullptr;
    std::vector<std::size_t> places;
    for (std::size_t at = 0; at < name.local.size(); ++at) {
      if (name.local[at] == '.' || name.local[at] == '_') places.push_back(at);
    }
    return places.size() <= kFewPlaces ? try_spellings(name, places) : find_among_all(name);
  }

 private:
  // Up to here, trying each spelling costs less than listing a large namespace.
  static constexpr std::size_t kFewPlaces = 6;

  static std::string with_dots(std::string name) {
    std::replace(name.begin(), name.end(), '_', '.');
    return name;
  }

  TopicPtr try_spellings(TopicName name, const std::vector<std::size_t>& places) const {
    for (std::size_t dots = 0; dots < (std::size_t{1} << places.size()); ++dots) {
      for (std::size_t i = 0; i < places.size(); ++i) name.local[places[i]] = ((dots >> i) & 1U) != 0 ? '.' : '_';
      if (const Result<TopicPtr> topic = client_.find_topic(name)) return *topic;
    }
    return nullptr;
  }

  TopicPtr find_among_all(const TopicName& name) {
    const auto [space, is_new] = listed_.try_emplace(name.space);
    if (is_new) {
      for (const TopicPtr& topic : client_.list_topics(name.space)) space->second[with_dots(topic->name.local)] = topic;
    }
    const auto found = space->second.find(with_dots(name.local));
    return found == space->second.end() ? nullptr : found->second;
  }

  const Client& client_;
  std::map<std::string, std::map<std::string, TopicPtr>> listed_;
};

struct Creation : Gathering<CreateTopicsResponse> {
  explicit Creation(Exchange& exchange) : Gathering(exchange), lookalikes(exchange.session().client()) {}

  Lookalikes lookalikes;
};

Status authorize_on(const Session& session, Action action, const TopicName& topic) {
  return session.client().authorize(action, {"topic", topic.space, topic.local});
}

Refusal plan_name(Creation& creation, std::string_view text, TopicSpec& spec) {
  const Session& session = creation.exchange().session();
  Result<TopicName> name = from_kafka_name(text, session.space());
  if (!name) return to_refusal(name.error());
  spec.name = std::move(*name);
  // Whoever may make the topic by using it may as well ask for it.
  Status allowed = authorize_on(session, Action::create, spec.name);
  if (allowed && !session.client().tenancy().makes_topics_by_use(spec.name.space)) {
    allowed = authorize_on(session, Action::admin, spec.name);
  }
  if (!allowed) return to_refusal(allowed.error());
  if (!session.shard().broker.has_namespace(spec.name.space)) {
    return {Code::invalid_topic, concat("there is no namespace ", quote(spec.name.space))};
  }
  if (session.client().find_topic(spec.name)) {
    return {Code::topic_already_exists, concat("topic ", quote(text), " already exists")};
  }
  if (const TopicPtr other = creation.lookalikes.find(spec.name)) {
    return {Code::invalid_topic, concat("topic ", quote(text), " collides with topic ", quote(other->name.local),
                                        ": they differ only in '.' and '_'")};
  }
  return {};
}

Refusal plan_configs(const TopicDefaults& defaults, const CreateTopicsRequest::Topic& topic, TopicSpec& spec) {
  ConfigChange change;
  for (const auto& [name, value] : topic.configs) change.edits.push_back({.name = name, .value = value});
  const Status valid = change_topic_configs(defaults, change, spec);
  return valid ? Refusal{} : Refusal{Code::invalid_config, valid.error().message};
}

Refusal plan_partitions(const Options& options, const CreateTopicsRequest::Topic& topic, TopicSpec& spec) {
  std::int64_t count = topic.partitions;
  if (count == kDefaultCount) count = static_cast<std::int64_t>(options.default_partitions);
  if (!topic.assignments.empty()) {
    if (topic.partitions != kDefaultCount || topic.replication_factor != kDefaultCount) {
      return {Code::invalid_request,
              "with a replica assignment, the partition count and replication factor must be -1"};
    }
    count = std::ssize(topic.assignments);
    std::set<std::int32_t> seen;
    for (const auto& [partition, nodes] : topic.assignments) {
      if (partition < 0 || partition >= count || !seen.insert(partition).second || nodes != std::vector{kNodeId}) {
        return {Code::invalid_replica_assignment,
                concat("assign each partition from 0 once, to broker ", kNodeId, " alone")};
      }
    }
  }
  if (topic.replication_factor < 1 && topic.replication_factor != kDefaultCount) {
    return {Code::invalid_replication_factor, "the replication factor must be at least 1, or -1 for the default"};
  }
  if (count < 1 || count > kMaxPartitions) {
    return {Code::invalid_partitions, concat("a topic needs 1 to ", kMaxPartitions, " partitions, not ", count)};
  }
  if (topic.replication_factor > 1 && options.refuse_replication) {
    return {Code::invalid_replication_factor,
            concat("this broker keeps one copy, not ", topic.replication_factor, " (kafka.refuse_replication)")};
  }
  spec.partitions = static_cast<PartitionIndex>(count);
  spec.partitioned = count > 1;
  return {};
}

void report_plan(const TopicDefaults& defaults, const TopicSpec& spec, CreateTopicsResponse::Topic& out) {
  out.partitions = static_cast<std::int32_t>(spec.partitions);
  out.replication_factor = 1;
  const ConfigSet configs = topic_configs(defaults, spec);
  for (const ConfigKey& key : configs.keys) {
    const std::string* value = configs.find(key.name);
    if (value == nullptr) continue;
    const ConfigSource source = configs.values.contains(key.name) ? configs.source : ConfigSource::by_default;
    out.configs.push_back({.name = std::string(key.name), .value = *value, .source = source});
  }
}

void create(Creation& creation, const CreateTopicsRequest::Topic& topic, bool validate_only) {
  const Session& session = creation.exchange().session();
  const TopicDefaults defaults = session.shard().broker.topic_defaults();
  auto& out = creation.response().topics.emplace_back(CreateTopicsResponse::Topic{.name = topic.name});
  TopicSpec spec;
  out.refusal = plan_name(creation, topic.name, spec);
  if (!out.refusal) out.refusal = plan_configs(defaults, topic, spec);
  if (!out.refusal) out.refusal = plan_partitions(session.shard().options, topic, spec);
  if (out.refusal) return;
  if (creation.exchange().version() >= 5)
    report_plan(defaults_in(session.shard().broker, session.client(), spec.name.space), spec, out);
  if (validate_only) return;

  creation.expect();
  auto report = [&creation, &out, copies = topic.replication_factor](Result<TopicPtr> created) {
    if (!created) {
      out = {.name = std::move(out.name), .refusal = to_refusal(created.error())};
      return creation.arrived();
    }
    out.id = (*created)->id;
    if (copies > 1) {
      write_log(LogLevel::warning, concat("kafka: topic ", quote(out.name), " asked for replication factor ", copies,
                                          ", but this broker keeps one copy"));
    }
    creation.arrived();
  };
  if (!authorize_on(session, Action::admin, spec.name)) return session.client().open_topic(std::move(spec), report);
  session.client().create_topic(std::move(spec), report);
}

}  // namespace

void serve(Exchange& exchange, CreateTopicsRequest& request) {
  auto& creation = exchange.keep<Creation>();
  auto& results = creation.response().topics;
  results.reserve(request.topics.size());
  std::map<std::string_view, std::size_t> mentions;
  for (const auto& topic : request.topics) ++mentions[topic.name];
  for (const auto& topic : request.topics) {
    const std::size_t count = std::exchange(mentions[topic.name], 0);
    if (count == 0) continue;
    if (mentions.size() > kMaxTopicsPerCreation) {
      results.push_back(
          {.name = topic.name,
           .refusal = {Code::policy_violation, concat("create at most ", kMaxTopicsPerCreation, " topics at a time")}});
    } else if (count > 1) {
      results.push_back({.name = topic.name, .refusal = {Code::invalid_request, "the topic is named twice"}});
    } else {
      create(creation, topic, request.validate_only);
    }
  }
  creation.arrived();
}

void serve(Exchange& exchange, DeleteTopicsRequest& request) {
  const Session& session = exchange.session();
  for (std::string& name : request.names) request.topics.push_back({std::move(name)});
  auto& deletion = exchange.keep<Gathering<DeleteTopicsResponse>>();
  deletion.response().topics.reserve(request.topics.size());

  // A topic that exists counts by its id, so that one given by name and by id is given twice.
  using Key = std::pair<NullableString, TopicId>;
  std::vector<std::pair<Key, FoundTopic>> targets;
  std::map<Key, std::size_t> mentions;
  for (const auto& [name, id] : request.topics) {
    FoundTopic found{.error = Code::invalid_request};
    if (name.has_value() != (id != TopicId{})) found = name ? session.find(*name) : session.find(id);
    const Key key = found.topic ? Key{std::nullopt, found.topic->id} : Key{name, id};
    ++mentions[key];
    targets.emplace_back(key, std::move(found));
  }

  std::set<Key> answered;
  for (std::size_t i = 0; i < targets.size(); ++i) {
    const auto& [name, id] = request.topics[i];
    const auto& [key, found] = targets[i];
    if (!answered.emplace(name, id).second) continue;
    auto& out = deletion.response().topics.emplace_back(DeleteTopicsResponse::Topic{name, id, {found.error}});
    if (found.error == Code::invalid_request) {
      out.refusal.message = "give either the topic's name or its id";
    } else if (mentions[key] > 1) {
      out.refusal = {Code::invalid_request, "the topic is given twice"};
    }
    if (out.refusal) continue;
    out.id = found.topic->id;
    if (!name) out.name = to_kafka_name(found.topic->name, session.space());
    deletion.expect();
    session.client().delete_topic(found.topic, TopicRemoval::always, [&deletion, &out](const Status& deleted) {
      if (!deleted) out.refusal = to_refusal(deleted.error());
      deletion.arrived();
    });
  }
  deletion.arrived();
}

}  // namespace braid::kafka
