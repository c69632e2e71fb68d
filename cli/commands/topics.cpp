#include "policies.h"
#include "subjects.h"
#include "subscriptions.h"

namespace braid::cli {
namespace {

void list(const Arguments& arguments, Api& api) {
  const Route route = Route("topics")
                          .with("namespace", chosen_namespace(arguments))
                          .with("search", arguments.text("--search"))
                          .with("sort", arguments.text("--sort"))
                          .with_flag("private", arguments.has("--private"));
  const std::vector<Json> topics = api.list(route, "topics", chosen_limit(arguments));
  if (printed_json(arguments, Json::array(topics))) return;
  Table table({"TOPIC", ">PARTITIONS", ">MESSAGES", ">SIZE", ">IN/S", ">READERS", ">LAG", "USED BY"});
  for (const Json& each : topics) {
    table.add({topic_text(each, "name"), each["partitions"].text(), each["messages"].text(),
               size_text(each["bytes"].number()), rate_text(each["in"]["messages_per_second"].real()),
               each["subscriptions"].text(), each["lag"].text(), join(each["used_by"].texts())});
  }
  table.print("No topics.");
  for (const Json& each : topics) {
    if (each["problem"].is_text())
      note(concat("The numbers of ", topic_text(each, "name"), " are incomplete: ", each["problem"].text()));
  }
}

std::string traffic_text(const Json& rate) {
  return concat(rate_text(rate["messages_per_second"].real()), " messages/s, ",
                size_text(static_cast<std::int64_t>(rate["bytes_per_second"].real())), "/s");
}

Table facts_of(const Json& topic) {
  Table facts;
  facts.add({"Topic", topic_text(topic, "name")});
  facts.add({"Created", time_text(topic["created_at"].number())});
  facts.add({"Used by", join(topic["used_by"].texts())});
  facts.add(
      {"Holds", concat(counted(topic["messages"].number(), "message"), ", ", size_text(topic["bytes"].number()))});
  facts.add({"In", traffic_text(topic["in"])});
  facts.add({"Out", traffic_text(topic["out"])});
  facts.add({"Own policies", policies_text(topic["policies"]["own"])});
  if (topic["compacted"].flag()) facts.add({"Compacted", "yes"});
  if (topic["terminated"].flag()) facts.add({"Terminated", "yes"});
  if (topic["problem"].is_text()) facts.add({"Problem", topic["problem"].text()});
  return facts;
}

void describe(const Arguments& arguments, Api& api) {
  const NamedTopic name = named_topic(arguments, api);
  const Json topic = api.get(name.route());
  if (printed_json(arguments, topic)) return;
  facts_of(topic).print();
  Table partitions({">PARTITION", ">START", ">END", ">SIZE"});
  for (const Json& each : topic["partition_details"].items()) {
    partitions.add(
        {each["partition"].text(), each["start"].text(), each["end"].text(), size_text(each["bytes"].number())});
  }
  print_below(partitions);
  print_below(subscription_table(api.list(name.subscriptions(), "subscriptions")));
  Table producers({"PRODUCER", "ADDRESS", ">PARTITION"});
  for (const Json& each : topic["producers"].items()) {
    producers.add({each["name"].text(), each["address"].text(), each["partition"].text()});
  }
  print_below(producers);
}

void create(const Arguments& arguments, Api& api) {
  const std::int64_t partitions = arguments.number("--partitions", 1).value_or(1);
  const Json body = Json::object({{"partitions", partitions}, {"policies", chosen_policies(arguments)}});
  const NamedTopic topic = named_topic(arguments, api);
  api.send("PUT", topic.route(), body);
  report(arguments, concat("Created topic ", topic.text(), " with ", counted(partitions, "partition"), '.'));
}

void grow(const Arguments& arguments, Api& api) {
  const std::int64_t partitions = *arguments.number("--partitions", 1);
  const NamedTopic topic = named_topic(arguments, api);
  api.send("PATCH", topic.route(), Json::object({{"partitions", partitions}}));
  report(arguments, concat("Topic ", topic.text(), " has ", counted(partitions, "partition"), '.'));
}

void confirm_loss(std::string_view verb, const NamedTopic& topic, const Arguments& arguments, Api& api) {
  if (arguments.has("--yes")) return;
  const Json found = api.get(topic.route());
  confirm(arguments,
          concat(verb, " topic ", topic.text(), ", which has ", counted(found["messages"].number(), "message"), " and ",
                 counted(found["subscriptions"].number(), "reader"), '?'));
}

void purge(const Arguments& arguments, Api& api) {
  const NamedTopic topic = named_topic(arguments, api);
  confirm_loss("Purge", topic, arguments, api);
  const Json answer = api.send("POST", topic.route() / "purge", Json::object({}));
  report(arguments, concat("Purged ", counted(answer["purged"].number(), "message"), " from ", topic.text(), '.'),
         answer);
}

void remove(const Arguments& arguments, Api& api) {
  const NamedTopic topic = named_topic(arguments, api);
  confirm_loss("Delete", topic, arguments, api);
  api.send("DELETE", topic.route().with_flag("force", arguments.has("--force")));
  report(arguments, concat("Deleted topic ", topic.text(), '.'));
}

}  // namespace

Subject topic_commands() {
  return {"topics",
          "List, describe, create, grow, purge and delete topics",
          {{"topics list",
            "List topics, with their sizes and lag",
            {{"--sort", "BY", "All but name put the largest first", Count::optional, Names::none,
              "name,bytes,messages,lag,rate"},
             {"--private", "", "Private topics too, such as those of exclusive queues"},
             kSearch,
             kLimit},
            "LAG is that of the reader who is furthest behind.",
            {"braid topics list", "braid topics list --namespace acme/prod --sort bytes --limit 10"},
            list},
           {"topics describe",
            "Show a topic's partitions and readers",
            {kTopic, kPrivateTo},
            "",
            {"braid topics describe orders", "braid topics describe acme/prod/orders --json"},
            describe},
           {"topics create",
            "Create a topic",
            with_policy_options({kTopic, {"--partitions", "N", "How many (default: 1)"}}, PolicyHolder::topic),
            "Policies that are not given come from the namespace; see braid policies set --help.",
            {"braid topics create orders", "braid topics create acme/prod/payments --partitions 6 --retention 30d"},
            create},
           {"topics grow",
            "Add partitions",
            {kTopic, {"--partitions", "N", "The new count", Count::one}, kPrivateTo},
            "Messages with the same key may go to another partition afterwards. A topic cannot shrink.",
            {"braid topics grow payments --partitions 12"},
            grow},
           {"topics purge",
            "Remove every message, whoever waits for it",
            {kTopic, kPrivateTo, kYes},
            "The topic and its readers stay, and offsets go on from where they were.",
            {"braid topics purge orders"},
            purge},
           {"topics delete",
            "Delete a topic, with its messages and readers",
            {kTopic, {"--force", "", "Even while clients use it"}, kPrivateTo, kYes},
            "",
            {"braid topics delete orders", "braid topics delete acme/prod/orders --force --yes"},
            remove}}};
}

}  // namespace braid::cli
