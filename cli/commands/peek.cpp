#include <algorithm>

#include "messages.h"
#include "subjects.h"

namespace braid::cli {
namespace {

constexpr std::int64_t kMaxCount = 1000;
constexpr std::int64_t kCellBytes = 60;

std::string shown(const Json& bytes) {
  return bytes_of(bytes) + (bytes["truncated"].flag() ? concat("... (", size_text(bytes["size"].number()), ')') : "");
}

void add_fields(Table& table, const Json& fields, std::string_view prefix) {
  for (const Json& field : fields.items()) {
    table.add({concat("  ", prefix, shown(field["name"])),
               shown(field["value"]) + (field["type"].is_text() ? concat(" (", field["type"].text(), ')') : "")});
  }
}

void print_view(const Json& view) {
  print("\n");
  if (view["withheld"].is_text())
    return say(concat("Not sent to ", view["protocol"].text(), " clients: ", view["withheld"].text()));
  say(concat("As ", view["protocol"].text(), " clients get it:"));
  Table table;
  add_fields(table, view["fields"], "");
  add_fields(table, view["headers"], "header ");
  table.print();
}

void show_one(const Arguments& arguments, Api& api) {
  const std::int64_t offset = *arguments.number("--offset", 0);
  const NamedTopic topic = named_topic(arguments, api);
  const std::optional<std::int64_t> partition = chosen_partition(arguments);
  if (!partition && api.get(topic.route())["partitions"].number() > 1) {
    throw Failure(Exit::usage, concat(topic.text(), " has several partitions, so --offset needs --partition"));
  }
  const Json answer = api.get(topic.route() / "messages" / concat(partition.value_or(0)) / concat(offset));
  if (printed_json(arguments, answer)) return;
  const Json message = answer["message"];
  Table facts;
  facts.add({"Written by", message["protocol"].text()});
  facts.add({"Time", time_text(message["timestamp"].number())});
  facts.add({"Subject", message["subject"].text()});
  facts.add({"Key", shown(message["key"])});
  facts.add({"Headers", headers_text(message["headers"])});
  facts.add({"Value", shown(message["value"])});
  facts.print();
  for (const Json& view : answer["views"].items()) print_view(view);
}

std::vector<Json> browse(const Arguments& arguments, Api& api) {
  const std::int64_t count = arguments.number("--count", 1, kMaxCount).value_or(10);
  const bool newest = !arguments.has("--subscription") && !arguments.has("--from");
  const Position from = read_position("--from", arguments.find("--from").value_or(newest ? "latest" : "earliest"));
  const Route route = browsing_route(named_topic(arguments, api), arguments)
                          .with("direction", newest ? "backward" : "forward")
                          .with("max_bytes", arguments.has("--json") ? "" : concat(kCellBytes));
  std::vector<Json> messages;
  for (Route next = starting_at(route, from); std::ssize(messages) < count;) {
    const Json page = api.get(next.with("limit", concat(count - std::ssize(messages))));
    for (const Json& message : page["messages"].items()) messages.push_back(message);
    if (!page["more"].flag()) break;
    next = route.with("cursor", page["next"].text());
  }
  if (newest) std::ranges::reverse(messages);
  return messages;
}

void peek(const Arguments& arguments, Api& api) {
  arguments.allow_one_of({"--offset", "--subscription", "--from"});
  arguments.allow_one_of({"--offset", "--count"});
  if (arguments.has("--offset")) return show_one(arguments, api);
  const std::vector<Json> messages = browse(arguments, api);
  if (printed_json(arguments, Json::array(messages))) return;
  Table table({">PARTITION", ">OFFSET", "TIME", "WRITER", "KEY", "VALUE"});
  for (const Json& each : messages) {
    table.add({each["partition"].text(), each["offset"].text(), time_text(each["timestamp"].number()),
               each["protocol"].text(), shown(each["key"]), shown(each["value"])});
  }
  table.print("No messages.");
}

}  // namespace

Command peek_command() {
  return {
      "peek",
      "Look at messages without taking them",
      {kTopic,
       {"--count", "N", "How many, up to 1000 (default: 10)", Count::optional, Names::none, "", 'c'},
       {"--subscription", "NAME", "The next ones that this reader will get", Count::optional, Names::subscriptions, "",
        's'},
       {"--from", "POSITION", "From earliest, an offset, an age such as 15m, or a time"},
       {"--offset", "N", "One message in full, and as each protocol's clients get it"},
       kPartition,
       kKind,
       kPrivateTo},
      "By default it shows the newest messages. Long values are cut; braid consume prints them whole.",
      {"braid peek orders", "braid peek payments --subscription billing --count 3", "braid peek orders --offset 41"},
      peek};
}

}  // namespace braid::cli
