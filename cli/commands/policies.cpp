#include "policies.h"

#include <algorithm>
#include <array>

#include "subjects.h"

namespace braid::cli {
namespace {

enum class Type : std::uint8_t { duration, size, count, on_off, action };

struct Policy {
  std::string_view option;
  std::string_view member;  // In the API.
  Type type;
  std::string_view help;
  std::int64_t least = 1;
  PolicyHolder holder = PolicyHolder::either;
  std::optional<std::int64_t> unlimited = -1;

  std::string name() const { return std::string(option.substr(2)); }
  bool fits(PolicyHolder other) const {
    return holder == PolicyHolder::either || other == PolicyHolder::either || holder == other;
  }
};

constexpr std::array<Policy, 16> kPolicies{{
    {"--retention", "retention_ms", Type::duration, "How long records are kept", 0},
    {"--retention-bytes", "retention_bytes", Type::size, "How much each partition keeps", 0},
    {"--message-ttl", "message_ttl_ms", Type::duration, "How long a message waits in a subscription or queue", 0,
     PolicyHolder::either, 0},
    {"--deduplication", "deduplication", Type::on_off, "Drop a Pulsar producer's repeats"},
    {"--auto-create-topics", "auto_create_topics", Type::on_off, "Let first use make a topic", 0, PolicyHolder::space},
    {"--max-message-bytes", "max_message_bytes", Type::size, "The largest message of a topic", 1, PolicyHolder::topic,
     std::nullopt},
    {"--publish-rate", "publish_messages_per_second", Type::count, "Messages published each second"},
    {"--publish-bytes", "publish_bytes_per_second", Type::size, "Bytes published each second"},
    {"--dispatch-rate", "dispatch_messages_per_second", Type::count, "Messages delivered each second"},
    {"--dispatch-bytes", "dispatch_bytes_per_second", Type::size, "Bytes delivered each second"},
    {"--backlog-bytes", "backlog_bytes", Type::size, "How far a subscription may fall behind in a partition"},
    {"--backlog-bytes-action", "backlog_bytes_action", Type::action, "What happens then"},
    {"--backlog-age", "backlog_ms", Type::duration, "How old a subscription's oldest waiting message may be"},
    {"--backlog-age-action", "backlog_ms_action", Type::action, "What happens then"},
    {"--max-connections", "max_connections", Type::count, "The most connections of a namespace", 0,
     PolicyHolder::space},
    {"--max-topics", "max_topics", Type::count, "The most topics of a namespace", 0, PolicyHolder::space},
}};

Parameter option_for(const Policy& policy) {
  constexpr std::array<std::string_view, 5> kValues{"DURATION", "SIZE", "N", "SWITCH", "ACTION"};
  constexpr std::array<std::string_view, 5> kChoices{"", "", "", "on,off", "hold,refuse,evict"};
  const auto type = static_cast<std::size_t>(policy.type);
  return {policy.option, kValues.at(type), policy.help, Count::optional, Names::none, kChoices.at(type)};
}

Json read_value(const Policy& policy, const std::string& text) {
  if (policy.type == Type::on_off) return text == "on";
  if (policy.type == Type::action) return text;
  if (text == "unlimited" && policy.unlimited) return *policy.unlimited;
  const std::string advice = policy.unlimited ? "; for no limit, write unlimited" : "";
  if (text.starts_with('-')) throw Failure(Exit::usage, concat(policy.option, " cannot be negative", advice));
  const std::int64_t value = policy.type == Type::count  ? read_number(policy.option, text, 0)
                             : policy.type == Type::size ? read_size(policy.option, text)
                                                         : read_duration(policy.option, text);
  if (value < policy.least) throw Failure(Exit::usage, concat(policy.option, " cannot be 0", advice));
  return value;
}

// As it would be typed.
std::string value_text(const Policy& policy, const Json& value) {
  if (policy.type == Type::on_off) return value.flag() ? "on" : "off";
  if (policy.type == Type::action) return value.text();
  if (value.number() == policy.unlimited) return "unlimited";
  if (policy.type == Type::count) return value.text();
  return policy.type == Type::size ? exact_size(value.number()) : exact_duration(value.number());
}

struct Target {
  std::string text;
  Route policies;
  PolicyHolder holder;
};

Target named_target(const Arguments& arguments, Api& api) {
  const std::string name = arguments.text("TARGET");
  if (std::ranges::count(name, '/') == 1)
    return {"namespace " + name, namespace_route(name) / "policies", PolicyHolder::space};
  const NamedTopic topic = named_topic(arguments, api, "TARGET");
  return {"topic " + topic.text(), topic.route() / "policies", PolicyHolder::topic};
}

void change(const Target& target, const Json& policies, Api& api) {
  for (const auto& [member, value] : policies.members()) {
    const Policy& policy = *std::ranges::find(kPolicies, member, &Policy::member);
    if (policy.fits(target.holder)) continue;
    throw Failure(Exit::usage, concat(policy.name(), " is a policy of ",
                                      policy.holder == PolicyHolder::space ? "namespaces" : "topics", ", so ",
                                      target.text, " cannot have it"));
  }
  api.send("PATCH", target.policies, policies);
}

void show(const Arguments& arguments, Api& api) {
  const Json view = api.get(named_target(arguments, api).policies);
  if (!printed_json(arguments, view)) policy_table(view).print();
}

void set(const Arguments& arguments, Api& api) {
  const Json policies = chosen_policies(arguments);
  if (policies.members().empty()) {
    throw Failure(Exit::usage, "give a policy, such as --retention 7d; see braid policies set --help");
  }
  const Target target = named_target(arguments, api);
  change(target, policies, api);
  report(arguments, concat("Set on ", target.text, ": ", policies_text(policies)));
}

const std::string& all_policy_names() {
  static const std::string names = [] {
    std::vector<std::string> each;
    each.reserve(kPolicies.size());
    for (const Policy& policy : kPolicies) each.push_back(policy.name());
    return join(each);
  }();
  return names;
}

void unset(const Arguments& arguments, Api& api) {
  const std::vector<std::string> names = arguments.all("POLICY");
  if (names.empty()) throw Failure(Exit::usage, "POLICY is missing; see braid policies unset --help");
  Json::Members changes;
  for (const std::string& name : names)
    changes.emplace_back(std::ranges::find(kPolicies, name, &Policy::name)->member, Json());
  const Target target = named_target(arguments, api);
  change(target, Json::object(changes), api);
  report(arguments, concat("Unset on ", target.text, ": ", join(names, " ")));
}

}  // namespace

Parameters with_policy_options(Parameters others, PolicyHolder holder) {
  for (const Policy& policy : kPolicies) {
    if (policy.fits(holder)) others.push_back(option_for(policy));
  }
  return others;
}

Json chosen_policies(const Arguments& arguments) {
  Json::Members members;
  for (const Policy& policy : kPolicies) {
    if (arguments.has(policy.option))
      members.emplace_back(policy.member, read_value(policy, arguments.text(policy.option)));
  }
  return Json::object(members);
}

Table policy_table(const Json& view) {
  Table table({"POLICY", "VALUE", "SET BY"});
  for (const Policy& policy : kPolicies) {
    const Json value = view["in_force"][policy.member];
    if (!value.is_null()) table.add({policy.name(), value_text(policy, value), view["sources"][policy.member].text()});
  }
  return table;
}

std::string policies_text(const Json& policies) {
  std::vector<std::string> parts;
  for (const Policy& policy : kPolicies) {
    const Json value = policies[policy.member];
    if (!value.is_null()) parts.push_back(concat(policy.name(), '=', value_text(policy, value)));
  }
  return join(parts, " ");
}

Subject policy_commands() {
  constexpr Parameter kTarget{"TARGET", "", "A namespace, as TENANT/NAME, or a topic", Count::one,
                              Names::namespaces_and_topics};
  return {"policies",
          "Show and change retention, TTL and quotas",
          {{"policies show",
            "Show the policies in force, and where each comes from",
            {kTarget, kPrivateTo},
            "",
            {"braid policies show acme/prod", "braid policies show acme/prod/orders --json"},
            show},
           {"policies set",
            "Set policies on a namespace, or override them on a topic",
            with_policy_options({kTarget, kPrivateTo}, PolicyHolder::either),
            "A DURATION is as in 30s, 12h or 7d, and a SIZE as in 64KiB or 10GB. For no limit, write unlimited.\n"
            "The topics of a namespace share its rates. Only a superuser may change a quota.",
            {"braid policies set acme/prod --publish-rate 1000 --max-connections 200",
             "braid policies set acme/prod --backlog-bytes 1GiB --backlog-bytes-action refuse",
             "braid policies set acme/prod/audit --retention unlimited"},
            set},
           {"policies unset",
            "Go back to the namespace's or the broker's value",
            {kTarget, {"POLICY", "", "One or more of", Count::any, Names::none, all_policy_names()}, kPrivateTo},
            "",
            {"braid policies unset acme/prod publish-rate max-connections"},
            unset}}};
}

}  // namespace braid::cli
