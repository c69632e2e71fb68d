#include "subscriptions.h"

#include "subjects.h"

namespace braid::cli {
namespace {

constexpr Parameter kName{"NAME", "", "The group, queue, client id or subscription", Count::one, Names::subscriptions};
constexpr Parameter kForceGroup{"--force", "", "Make a Kafka group's members join again, rather than refuse"};

void list(const Arguments& arguments, Api& api) {
  const Route all = arguments.has("TOPIC") ? named_topic(arguments, api).subscriptions()
                                           : Route("subscriptions").with("namespace", chosen_namespace(arguments));
  const std::vector<Json> subscriptions =
      api.list(all.with("kind", arguments.text("--kind")).with("search", arguments.text("--search")), "subscriptions",
               chosen_limit(arguments));
  if (printed_json(arguments, Json::array(subscriptions))) return;
  subscription_table(subscriptions).print("No subscriptions.");
  for (const Json& each : subscriptions) {
    if (each["problem"].is_text())
      note(concat("The lag of ", each["short_name"].text(), " is incomplete: ", each["problem"].text()));
  }
}

Json find_reader(const NamedTopic& topic, const Arguments& arguments, Api& api) {
  const std::string name = arguments.text("NAME");
  const Route route = topic.subscriptions().with("kind", arguments.text("--kind"));
  const std::vector<Json> found = api.list(route.with("name", name).with_flag("details", true), "subscriptions");
  std::vector<std::string> kinds;
  for (const Json& each : found) {
    if (found.size() == 1 || each["name"].text() == name) return each;
    kinds.push_back(each["kind"].text());
  }
  if (!found.empty()) {
    throw Failure(Exit::conflict,
                  concat("several readers are called ", quote(name), "; add --kind ", join(kinds, " or ")));
  }
  std::vector<std::string> others;
  for (const Json& each : api.list(route, "subscriptions", 1000)) others.push_back(each["short_name"].text());
  throw Failure(Exit::not_found, concat(topic.text(), " has no reader ", quote(name), did_you_mean(name, others)));
}

void describe(const Arguments& arguments, Api& api) {
  const Json reader = find_reader(named_topic(arguments, api), arguments, api);
  if (printed_json(arguments, reader)) return;
  Table facts;
  facts.add({"Name", reader["short_name"].text()});
  facts.add({"Kind", concat(reader["kind"].text(), reader["durable"].flag() ? "" : ", not durable")});
  facts.add({"Topic", topic_text(reader, "topic")});
  facts.add(
      {"Lag", concat(counted(reader["lag"].number(), "message"), ", about ", size_text(reader["lag_bytes"].number()))});
  facts.add({"Unacknowledged", reader["unacknowledged"].text()});
  facts.add({"Delayed", reader["delayed"].text()});
  facts.add({"Consumers", reader["consumers"].text()});
  if (reader["problem"].is_text()) facts.add({"Problem", reader["problem"].text()});
  facts.print();
  Table positions({">PARTITION", ">START", ">POSITION", ">END", ">LAG"});
  for (const Json& each : reader["positions"].items()) {
    positions.add({each["partition"].text(), each["start"].text(), each["position"].text(), each["end"].text(),
                   each["lag"].text()});
  }
  print_below(positions);
  Table members({"CONSUMER", "PROTOCOL", "ADDRESS"});
  for (const Json& each : reader["members"].items()) {
    members.add({each["name"].text(), each["protocol"].text(), each["address"].text()});
  }
  print_below(members);
}

void create(const Arguments& arguments, Api& api) {
  const NamedTopic topic = named_topic(arguments, api);
  Json::Members body = naming_reader(arguments);
  if (arguments.has("--from")) body.emplace_back("from", arguments.text("--from"));
  api.send("POST", topic.route() / "subscriptions" / "create", Json::object(body));
  report(arguments, concat("Created subscription ", arguments.text("NAME"), " on ", topic.text(), '.'));
}

void remove(const Arguments& arguments, Api& api) {
  const NamedTopic topic = named_topic(arguments, api);
  const std::string what = concat("subscription ", arguments.text("NAME"), " of ", topic.text());
  if (!arguments.has("--yes")) {
    const std::int64_t lag = find_reader(topic, arguments, api)["lag"].number();
    confirm(arguments, concat("Delete ", what, ", with ", counted(lag, "waiting message"), '?'));
  }
  Json::Members body = naming_reader(arguments);
  body.emplace_back("force", arguments.has("--force"));
  api.send("POST", topic.route() / "subscriptions" / "delete", Json::object(body));
  report(arguments, concat("Deleted ", what, '.'));
}

// What seek and skip have in common.
Json::Members moving_reader(const Arguments& arguments) {
  Json::Members body = naming_reader(arguments);
  if (const std::optional<std::int64_t> partition = chosen_partition(arguments))
    body.emplace_back("partition", *partition);
  body.emplace_back("force", arguments.has("--force"));
  return body;
}

void seek(const Arguments& arguments, Api& api) {
  const Position to = read_position("--to", arguments.text("--to"));
  Json::Members body = moving_reader(arguments);
  body.emplace_back("to", to.word());
  if (to.has_value()) body.emplace_back(to.word(), to.value);
  body.emplace_back("dry_run", arguments.has("--dry-run"));
  const NamedTopic topic = named_topic(arguments, api);
  const Json moved = api.send("POST", topic.route() / "subscriptions" / "seek", Json::object(body));
  if (printed_json(arguments, moved)) return;
  say(concat(arguments.has("--dry-run") ? "Would move " : "Moved ", moved["kind"].text(), ' ', arguments.text("NAME"),
             " on ", topic.text(), ": lag ", moved["lag_before"].number(), " -> ", moved["lag"].number(), '.'));
  Table positions({">PARTITION", ">FROM", ">TO"});
  for (const Json& each : moved["positions"].items()) {
    positions.add({each["partition"].text(), each["from"].text(), each["to"].text()});
  }
  print_below(positions);
}

void skip(const Arguments& arguments, Api& api) {
  const std::optional<std::int64_t> count = arguments.number("--count", 1);
  if (count.has_value() == arguments.has("--all")) throw Failure(Exit::usage, "give either --count N or --all");
  Json::Members body = moving_reader(arguments);
  body.emplace_back(count ? "count" : "all", count ? Json(*count) : Json(true));
  const NamedTopic topic = named_topic(arguments, api);
  const std::string whose = concat(" for ", arguments.text("NAME"), " on ", topic.text());
  if (!arguments.has("--yes")) {
    const std::int64_t lag = find_reader(topic, arguments, api)["lag"].number();
    confirm(arguments, concat("Skip ", count ? concat(*count) : "all", " of the ", counted(lag, "message"), " waiting",
                              whose, arguments.has("--partition") ? ", in that partition?" : "?"));
  }
  const Json answer = api.send("POST", topic.route() / "subscriptions" / "skip", Json::object(body));
  report(arguments, concat("Skipped ", counted(answer["skipped"].number(), "message"), whose, '.'), answer);
}

}  // namespace

Table subscription_table(const std::vector<Json>& subscriptions) {
  Table table({"TOPIC", "NAME", "KIND", ">LAG", ">SIZE", ">UNACKED", ">CONSUMERS"});
  for (const Json& each : subscriptions) {
    table.add({topic_text(each, "topic"), each["short_name"].text(), each["kind"].text(), each["lag"].text(),
               size_text(each["lag_bytes"].number()), each["unacknowledged"].text(), each["consumers"].text()});
  }
  return table;
}

Json::Members naming_reader(const Arguments& arguments, std::string_view parameter) {
  Json::Members body{{"name", utf8(parameter, arguments.text(parameter))}};
  if (arguments.has("--kind")) body.emplace_back("kind", arguments.text("--kind"));
  return body;
}

Subject subscription_commands() {
  return {
      "subscriptions",
      "See and move groups, queues, sessions and subscriptions",
      {{"subscriptions list",
        "List the readers of every protocol, furthest behind first",
        {{"TOPIC", "", "Only this topic's", Count::optional, Names::topics}, kKind, kSearch, kLimit, kPrivateTo},
        "LAG counts the messages that wait, and SIZE estimates them. UNACKED is the part that consumers hold.",
        {"braid subscriptions list", "braid subscriptions list --kind kafka_group --limit 10",
         "braid subscriptions list --json | jq '.[] | select(.lag > 1000)'"},
        list},
       {"subscriptions describe",
        "Show a reader's place in each partition, and its consumers",
        {kTopic, kName, kKind, kPrivateTo},
        "",
        {"braid subscriptions describe acme/prod/payments billing"},
        describe},
       {"subscriptions seek",
        "Rewind a reader, or move it ahead",
        {kTopic,
         kName,
         {"--to", "POSITION", "earliest, latest, an offset, an age such as 15m, or a time such as 2026-03-01T09:30:00Z",
          Count::one},
         kPartition,
         {"--dry-run", "", "Only show what would change"},
         kForceGroup,
         kKind,
         kPrivateTo},
        "It prints the old offsets, so that you can seek back. An offset needs --partition if the topic has several.\n"
        "A subscription's consumers are closed, and go on from the new place when they return.",
        {"braid subscriptions seek acme/prod/payments billing --to 15m --dry-run",
         "braid subscriptions seek acme/prod/payments billing --to earliest",
         "braid subscriptions seek payments billing --partition 2 --to 1500"},
        seek},
       {"subscriptions skip",
        "Pass over a reader's oldest messages",
        {kTopic,
         kName,
         {"--count", "N", "This many, from the lowest partition up"},
         {"--all", "", "All that wait"},
         kPartition,
         kForceGroup,
         kKind,
         kPrivateTo,
         kYes},
        "Other readers keep theirs. To see the messages first, use braid peek --subscription.",
        {"braid subscriptions skip orders orders --count 1", "braid subscriptions skip sensors tracker --all --yes"},
        skip},
       {"subscriptions create",
        "Create a durable subscription, for Pulsar clients or braid consume",
        {kTopic,
         kName,
         {"--from", "END", "Where it starts (default: latest)", Count::optional, Names::none, "earliest,latest"},
         kPrivateTo},
        "The topic then keeps every message until the subscription acknowledges it.",
        {"braid subscriptions create orders audit --from earliest"},
        create},
       {"subscriptions delete",
        "Delete a Pulsar subscription",
        {kTopic, kName, {"--force", "", "Close its consumers, rather than refuse"}, kKind, kPrivateTo, kYes},
        "Groups, queues and sessions are deleted through their own protocols.",
        {"braid subscriptions delete orders audit"},
        remove}}};
}

}  // namespace braid::cli
