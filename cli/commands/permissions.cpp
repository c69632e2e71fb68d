#include "permissions.h"

#include <algorithm>

#include "subjects.h"

namespace braid::cli {
namespace {

constexpr std::string_view kActions = "produce,consume,create,admin,describe";

// Such as "topic orders* (glob)".
std::string resource_text(const Json& permission) {
  const std::string kind = permission["kind"].text();
  const std::string match = permission["match"].text();
  if (permission["pattern"].text().empty()) return kind.empty() ? "everything" : kind;
  return concat(kind, ' ', permission["pattern"].text(),
                match == "exact" || match == "filter" ? "" : concat(" (", match, ')'));
}

Json chosen_actions(const Arguments& arguments) {
  const std::vector<std::string> known = split(kActions, ',');
  const std::vector<std::string> actions = split(arguments.text("ACTIONS"), ',');
  if (actions.empty()) throw Failure(Exit::usage, "ACTIONS is empty");
  for (const std::string& action : actions) {
    if (std::ranges::find(known, action) == known.end()) {
      throw Failure(Exit::usage, concat("there is no action ", quote(action), "; give some of ", kActions));
    }
  }
  return Json::array({actions.begin(), actions.end()});
}

std::string usual_match(std::string_view kind, std::string_view pattern) {
  if (kind == "subject") return "filter";
  const auto holds = [pattern](std::string_view part) { return pattern.find(part) != std::string_view::npos; };
  return holds("*") || holds("%u") || holds("%c") ? "glob" : "exact";
}

void add_resource(Json::Members& body, const Arguments& arguments) {
  arguments.allow_one_of({"--topic", "--subject", "--group", "--kind"});
  arguments.allow_one_of({"--topic", "--subject", "--group", "--pattern"});
  std::optional<std::string> kind = arguments.find("--kind");
  std::optional<std::string> pattern = arguments.find("--pattern");
  for (const std::string_view option : {"--topic", "--subject", "--group"}) {
    if (!arguments.has(option)) continue;
    kind = option.substr(2);
    pattern = arguments.text(option);
  }
  // Either slip would otherwise widen the permission to the whole namespace.
  if (kind == "" || pattern == "") throw Failure(Exit::usage, "the kind or the pattern is empty");
  if (!kind && pattern) throw Failure(Exit::usage, "--pattern needs --kind");
  if (!pattern && arguments.has("--match")) throw Failure(Exit::usage, "--match needs a pattern, as in --topic");
  if (kind) body.emplace_back("kind", utf8("--kind", *kind));
  if (!pattern) return;
  body.emplace_back("pattern", utf8("the pattern", *pattern));
  body.emplace_back("match", arguments.find("--match").value_or(usual_match(*kind, *pattern)));
}

Json chosen_permission(const Arguments& arguments) {
  Json::Members body{{"user", utf8("USER", arguments.text("USER"))},
                     {"namespace", utf8("NAMESPACE", arguments.text("NAMESPACE"))},
                     {"deny", arguments.has("--deny")}};
  if (arguments.has("ACTIONS")) body.emplace_back("actions", chosen_actions(arguments));
  add_resource(body, arguments);
  return Json::object(body);
}

std::string scope_text(const Json& permission) {
  return concat(resource_text(permission), " in ", permission["namespace"].text());
}

void list(const Arguments& arguments, Api& api) {
  const Route route =
      Route("permissions").with("user", arguments.text("USER")).with("namespace", chosen_namespace(arguments));
  const Json permissions = api.get(route)["permissions"];
  if (!printed_json(arguments, permissions)) permission_table(permissions.items()).print("No permissions.");
}

void grant(const Arguments& arguments, Api& api) {
  const Json permission = chosen_permission(arguments);
  api.send("POST", Route("permissions") / "grant", permission);
  report(arguments, concat(arguments.has("--deny") ? "Denied " : "Granted ", arguments.text("USER"), ' ',
                           arguments.text("ACTIONS"), " on ", scope_text(permission), '.'));
  const std::string user = arguments.text("USER");
  const std::string space = arguments.text("NAMESPACE");
  if (user != "*" && user != "anonymous") warn_if_absent(Route("users") / user, api);
  if (!space.ends_with('*')) warn_if_absent(namespace_route(space), api);
}

void revoke(const Arguments& arguments, Api& api) {
  const Json permission = chosen_permission(arguments);
  const Json answer = api.send("POST", Route("permissions") / "revoke", permission);
  const std::string user = arguments.text("USER");
  if (answer["removed"].number() == 0) {
    throw Failure(Exit::not_found, concat(user, " has no such permission on ", scope_text(permission),
                                          "; give it as braid permissions list shows it"));
  }
  report(arguments,
         concat("Revoked ", arguments.find("ACTIONS").value_or("all actions"), " of ", user, " on ",
                scope_text(permission), '.'),
         answer);
}

Parameters permission_parameters(Count actions) {
  return {{"USER", "", "A name, or '*' for every user", Count::one, Names::users},
          {"NAMESPACE", "", "TENANT/NAME, 'TENANT/*' or '*'", Count::one, Names::namespaces},
          {"ACTIONS", "", "Some of produce,consume,create,admin,describe", actions},
          {"--topic", "PATTERN", "Only these topics, with their queues, subjects and schemas"},
          {"--subject", "FILTER", "Only these MQTT subjects"},
          {"--group", "PATTERN", "Only these Kafka groups"},
          {"--kind", "KIND", "Another kind of resource, such as exchange or broker"},
          {"--pattern", "PATTERN", "The names of that kind"},
          {"--match", "HOW", "How to read the pattern", Count::optional, Names::none, "exact,prefix,glob,regex,filter"},
          {"--deny", "", "A denial, which goes before whatever allows"}};
}

}  // namespace

Table permission_table(const std::vector<Json>& permissions) {
  Table table({"USER", "NAMESPACE", "EFFECT", "ACTIONS", "ON"});
  for (const Json& each : permissions) {
    table.add({each["user"].text(), each["namespace"].text(), each["deny"].flag() ? "deny" : "allow",
               join(each["actions"].texts()), resource_text(each)});
  }
  return table;
}

Subject permission_commands() {
  return {"permissions",
          "List, grant and revoke permissions",
          {{"permissions list",
            "List permissions",
            {{"USER", "", "Only this user's", Count::optional, Names::users}},
            "",
            {"braid permissions list", "braid permissions list acme-app --namespace acme/prod"},
            list},
           {"permissions grant",
            "Allow a user some actions, on every protocol",
            permission_parameters(Count::one),
            "Nothing is allowed without a permission. create lets first use make a topic or queue.\n"
            "In a pattern, * is any text; in a pattern or a filter, %u is the user and %c the client id.",
            {"braid permissions grant acme-app acme/prod produce,consume,create",
             "braid permissions grant reports acme/prod consume --topic 'orders*'",
             "braid permissions grant '*' acme/prod produce --subject 'devices/%c/#'",
             "braid permissions grant prometheus '*' describe --kind broker"},
            grant},
           {"permissions revoke",
            "Take a permission back",
            permission_parameters(Count::optional),
            "Name it as it was granted. Without ACTIONS, all of its actions go.",
            {"braid permissions revoke acme-app acme/prod create",
             "braid permissions revoke reports acme/prod --topic 'orders*'"},
            revoke}}};
}

}  // namespace braid::cli
