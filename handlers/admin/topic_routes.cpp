#include <algorithm>
#include <limits>

#include "admin/policies.h"
#include "admin/routes.h"
#include "admin/topics.h"

namespace braid::admin {
namespace {

using Properties = std::map<std::string, std::string>;

// Where Kafka's handler keeps a topic's configs, which it has checked.
constexpr std::string_view kKafkaProperties = "kafka.";

// In the namespace that was asked for, since clients match the names against a pattern.
std::string listed_name(const Call& call, const Topic& topic, std::optional<PartitionIndex> partition) {
  const std::string space = concat(call.parameter("tenant"), '/', call.parameter("namespace"));
  return pulsar_name({space, topic.name.local, topic.name.private_to}, partition);
}

void list_places(Call& call, bool persistent, bool non_persistent) {
  if (call.query("properties")) fail(HttpStatus::not_implemented, "unsupported: listing topics by their properties");
  Json names = Json::list();
  for (const Place& place : places_in_namespace(call)) {
    if (!(is_non_persistent(place.topic->name) ? non_persistent : persistent)) continue;
    names.push(listed_name(call, *place.topic, place.topic->partitioned ? std::optional(place.index) : std::nullopt));
  }
  call.answer(names);
}

bool asks_for_persistent(const Call& call) { return call.request().path.at(2) == "persistent"; }

void list_by_scheme(Call& call) { list_places(call, asks_for_persistent(call), !asks_for_persistent(call)); }

void list_by_mode(Call& call) {
  const std::string mode = call.query("mode").value_or("PERSISTENT");
  if (mode != "PERSISTENT" && mode != "NON_PERSISTENT" && mode != "ALL") {
    fail(HttpStatus::bad_request, "mode must be PERSISTENT, NON_PERSISTENT or ALL, not ", quote(mode));
  }
  list_places(call, mode != "NON_PERSISTENT", mode != "PERSISTENT");
}

void list_partitioned(Call& call) {
  Json names = Json::list();
  const std::string_view owner = asks_for_persistent(call) ? std::string_view() : kNonPersistentOwner;
  for (const TopicPtr& topic : call.client().list_private_topics(call.space(), owner)) {
    if (topic->partitioned) names.push(listed_name(call, *topic, std::nullopt));
  }
  call.answer(names);
}

void check_property_name(const std::string& name) {
  if (!name.starts_with(kKafkaProperties)) return;
  fail(HttpStatus::precondition_failed, "the property ", quote(name), " is reserved for Kafka's topic configs");
}

Properties properties_in(const JsonInput& object) {
  Properties properties = object.text_map();
  for (const auto& [name, text] : properties) check_property_name(name);
  return properties;
}

Properties shown_properties(const Topic& topic) {
  Properties shown = topic.properties;
  std::erase_if(shown, [](const auto& property) { return property.first.starts_with(kKafkaProperties); });
  return shown;
}

PartitionIndex partition_count(const JsonInput& number) {
  const std::int64_t count =
      number.integer(std::numeric_limits<std::int64_t>::min(), std::numeric_limits<std::int64_t>::max());
  if (count < 1 || count > kMaxPartitions) {
    fail(HttpStatus::not_acceptable, "a topic needs 1 to ", kMaxPartitions, " partitions");
  }
  return static_cast<PartitionIndex>(count);
}

void create(Call& call, TopicSpec spec) {
  if (names_a_partition(spec.name)) {
    const bool exists = static_cast<bool>(find_pulsar_topic(call.client(), spec.name));
    fail(exists && !spec.partitioned ? HttpStatus::conflict : HttpStatus::precondition_failed,
         quote(pulsar_name(spec.name)), exists ? " already exists" : " is the name of a partition");
  }
  call.client().create_topic(std::move(spec), call.then_finish<TopicPtr>());
}

void create_topic(Call& call) {
  TopicSpec spec = pulsar_topic_spec(call.topic_name());
  spec.properties = properties_in(call.body());
  create(call, std::move(spec));
}

void create_partitioned(Call& call) {
  TopicSpec spec = pulsar_topic_spec(call.topic_name());
  const JsonInput body = call.body();
  spec.partitioned = true;
  spec.partitions = partition_count(body.is_object() ? body.at("partitions") : body);
  if (const auto properties = body.is_object() ? body.find("properties") : std::nullopt) {
    spec.properties = properties_in(*properties);
  }
  create(call, std::move(spec));
}

void grow(Call& call) {
  const TopicPtr topic = partitioned_topic(call, HttpStatus::conflict);
  const PartitionIndex count = partition_count(call.body());
  if (count < topic->partitions) {
    fail(HttpStatus::unprocessable, "the topic has ", topic->partitions, " partitions and can only grow");
  }
  call.client().alter_topic(topic, {.partitions = count}, call.then_finish<TopicPtr>());
}

// A topic has all its partitions from the start.
void create_missed_partitions(Call& call) {
  partitioned_topic(call, HttpStatus::not_found);
  call.finish();
}

void describe_partitions(Call& call) {
  const TopicName name = call.topic_name();
  const Result<PulsarTopic> found = find_pulsar_topic(call.client(), name);
  const bool will_be_made = found.is(Errc::not_found) && call.flag("checkAllowAutoCreation") &&
                            call.client().tenancy().makes_topics_by_use(name.space) && !names_a_partition(name);
  if (!will_be_made) require(found);
  const bool partitioned = found && found->topic->partitioned && !found->partition;
  Json metadata = Json::object({{"partitions", partitioned ? found->topic->partitions : 0}, {"deleted", false}});
  if (const Properties shown = partitioned ? shown_properties(*found->topic) : Properties(); !shown.empty()) {
    metadata.add("properties", shown);
  }
  call.answer(metadata);
}

void delete_topic(Call& call) {
  const PulsarTopic named = call.topic();
  if (named.partition) fail(HttpStatus::not_allowed, "a partition goes only with its whole topic");
  if (named.topic->partitioned) {
    fail(HttpStatus::conflict, "topic ", quote(pulsar_name(named.topic->name)),
         " is partitioned; delete it as such, with /partitions after its name");
  }
  remove_topic(call, named.topic, HttpStatus::precondition_failed);
}

void set_properties(Call& call) {
  const TopicPtr topic = call.topic().topic;
  const auto add = [given = properties_in(call.body())](TopicSpec& spec) {
    for (const auto& [name, text] : given) spec.properties[name] = text;
  };
  call.client().operations().edit_topic(topic, add, call.then_finish());
}

void remove_property(Call& call) {
  const TopicPtr topic = call.topic().topic;
  const std::optional<std::string> name = call.query("key");
  if (!name) fail(HttpStatus::bad_request, "name the property with ?key=");
  check_property_name(*name);
  call.client().operations().edit_topic(
      topic, [name](TopicSpec& spec) { spec.properties.erase(*name); }, call.then_finish());
}

void unload(Call& call, std::vector<Place> places) {
  const auto reload = [&call](const Place& place, Done<> done) {
    call.client().operations().reload(place.topic, place.index, std::move(done));
  };
  for_places(call, std::move(places), reload, [&call] { call.finish(); });
}

void truncate(Call& call) {
  const auto empty = [&call](const Place& place, Done<> done) {
    call.client().delete_records(place.topic, place.index, kLatest,
                                 call.then<Offset>([done = std::move(done)](Offset /*start*/) { done({}); }));
  };
  for_places(call, places_of(call.topic()), empty, [&call] { call.finish(); });
}

// In Pulsar, each key's last value outlives retention once the topic was compacted.
void compact(Call& call) {
  const PulsarTopic named = call.topic();
  check_persistent(*named.topic, "compaction");
  Task build_views = [&call, named] {
    const auto build = [&call](const Place& place, Done<> done) {
      call.client().operations().build_compacted_view(place.topic, place.index, std::move(done));
    };
    for_places(call, places_of(named), build, [&call] { call.finish(); });
  };
  const auto keep_last_values = [](TopicSpec& spec) { spec.policy.keeps_last_values = 1; };
  call.client().operations().edit_topic(named.topic, keep_last_values, call.then(std::move(build_views)));
}

void report_compaction(Call& call) {
  survey(call, call.topic(), [&call](const Survey& found) {
    const auto any = [&found](ViewState state) {
      return std::ranges::any_of(found.partitions,
                                 [state](const auto& partition) { return partition.second.compacted_view == state; });
    };
    const char* at_rest = any(ViewState::built) ? "SUCCESS" : "NOT_RUN";
    call.answer(Json::object({{"status", any(ViewState::building) ? "RUNNING" : at_rest}, {"lastError", ""}}));
  });
}

}  // namespace

void add_topic_routes(Api& api) {
  for (const char* scheme : {"/persistent", "/non-persistent"}) {
    api.route("GET", concat(scheme, "/{tenant}/{namespace}"), list_by_scheme);
    api.route("GET", concat(scheme, "/{tenant}/{namespace}/partitioned"), list_partitioned);
  }
  api.namespace_route("GET", "/topics", list_by_mode);
  api.namespace_route("PUT", "/unload", [](Call& call) { unload(call, places_to_change(call, Action::admin)); });

  api.topic_route("PUT", "", create_topic);
  api.topic_route("DELETE", "", delete_topic);
  api.topic_route("GET", "/partitions", describe_partitions);
  api.topic_route("PUT", "/partitions", create_partitioned);
  api.topic_route("POST", "/partitions", grow);
  api.topic_route("DELETE", "/partitions", [](Call& call) {
    remove_topic(call, partitioned_topic(call, HttpStatus::conflict), HttpStatus::precondition_failed);
  });
  api.topic_route("POST", "/createMissedPartitions", create_missed_partitions);
  api.topic_route("GET", "/properties", [](Call& call) { call.answer(shown_properties(*call.topic().topic)); });
  api.topic_route("PUT", "/properties", set_properties);
  api.topic_route("DELETE", "/properties", remove_property);
  api.topic_route("PUT", "/unload", [](Call& call) { unload(call, places_of(call.topic())); });
  api.topic_route("DELETE", "/truncate", truncate);
  api.topic_route("PUT", "/compaction", compact);
  api.topic_route("GET", "/compaction", report_compaction);
}

}  // namespace braid::admin
