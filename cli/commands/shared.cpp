#include "shared.h"

#include <algorithm>

namespace braid::cli {
namespace {

void check_namespace(std::string_view space) {
  if (std::ranges::count(space, '/') != 1 || space.starts_with('/') || space.ends_with('/')) {
    throw Failure(Exit::usage, concat(quote(space), " is no namespace; write TENANT/NAME, such as acme/prod"));
  }
}

bool take_prefix(std::string_view& text, std::string_view prefix) {
  if (!text.starts_with(prefix)) return false;
  text.remove_prefix(prefix.size());
  return true;
}

}  // namespace

std::string NamedTopic::text() const {
  return concat(space, '/', name, private_to.empty() ? "" : concat(" (private to ", private_to, ')'));
}

Route NamedTopic::route() const { return (namespace_route(space, "topics") / name).with("private_to", private_to); }

Route NamedTopic::subscriptions() const {
  return Route("subscriptions").with("namespace", space).with("topic", name).with("private_to", private_to);
}

std::string chosen_namespace(const Arguments& arguments) {
  std::string space = arguments.text_or_variable("--namespace", "BRAID_NAMESPACE");
  if (!space.empty() || arguments.has("--namespace")) check_namespace(space);
  return space;
}

std::string default_namespace(const Arguments& arguments, Api& api) {
  const std::string space = chosen_namespace(arguments);
  return space.empty() ? api.get(Route("me"))["namespace"].text() : space;
}

Route namespace_route(std::string_view space, std::string_view collection) {
  check_namespace(space);
  const std::size_t slash = space.find('/');
  return Route(collection) / space.substr(0, slash) / space.substr(slash + 1);
}

NamedTopic named_topic(const Arguments& arguments, Api& api, std::string_view operand) {
  const std::string given = arguments.text(operand);
  std::string_view text = given;
  std::string private_to = arguments.text("--private-to");
  if (!take_prefix(text, "persistent://") && take_prefix(text, "non-persistent://")) private_to = "native";
  if (std::ranges::count(text, '/') < 2) return {default_namespace(arguments, api), std::string(text), private_to};
  const std::size_t end = text.find('/', text.find('/') + 1);
  if (end + 1 == text.size()) throw Failure(Exit::usage, concat(quote(given), " lacks the topic's own name"));
  return {std::string(text.substr(0, end)), std::string(text.substr(end + 1)), private_to};
}

std::string topic_text(const Json& item, std::string_view member) {
  return NamedTopic{item["namespace"].text(), item[member].text(), item["private_to"].text()}.text();
}

std::optional<std::int64_t> chosen_partition(const Arguments& arguments) {
  return arguments.number("--partition", 0, INT32_MAX);
}

std::int64_t chosen_limit(const Arguments& arguments) { return arguments.number("--limit", 1).value_or(INT64_MAX); }

Json utf8(std::string_view what, const std::string& text) {
  if (!is_utf8(text)) throw Failure(Exit::usage, concat(what, " is not UTF-8"));
  return text;
}

void confirm(const Arguments& arguments, std::string_view question) {
  if (arguments.has("--yes")) return;
  if (!input_is_terminal() || !can_ask()) throw Failure(Exit::usage, concat(question, " Add --yes to go ahead."));
  if (!ask_yes_or_no(question)) throw Failure(Exit::failed, "nothing was changed");
}

void warn_if_absent(const Route& route, Api& api) {
  if (!output_is_terminal()) return;
  try {
    api.get(route);
  } catch (const Failure& failure) {
    if (failure.status() == Exit::not_found) note(concat("warning: ", failure.what(), " yet"));
  }
}

bool printed_json(const Arguments& arguments, const Json& answer) {
  if (arguments.has("--json")) print(answer.dump(Json::Layout::indented) + '\n');
  return arguments.has("--json");
}

void report(const Arguments& arguments, const std::string& sentence, const Json& answer) {
  if (!printed_json(arguments, answer.is_null() ? Json::object({{"done", sentence}}) : answer)) say(sentence);
}

void print_below(const Table& table) {
  if (!table.empty()) print('\n' + table.text());
}

std::string yes_or_no(const Json& flag) { return flag.flag() ? "yes" : "no"; }

}  // namespace braid::cli
