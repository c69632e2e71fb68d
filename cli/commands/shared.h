#pragma once
#include <string>
#include <string_view>
#include <vector>

#include "api.h"
#include "arguments.h"
#include "braid/text.h"
#include "command.h"
#include "failure.h"
#include "json.h"
#include "table.h"
#include "terminal.h"
#include "words.h"

// What most commands need: the parameters that they have in common, the names of topics, and ways to answer.
namespace braid::cli {

inline constexpr Parameter kTopic{"TOPIC", "", "A name in your namespace, or TENANT/NAMESPACE/NAME", Count::one,
                                  Names::topics};
inline constexpr Parameter kPrivateTo{"--private-to", "HANDLER", "For a private topic, such as an exclusive queue's"};
inline constexpr Parameter kPartition{"--partition", "N", "Only this partition", Count::optional, Names::none, "", 'p'};
inline constexpr Parameter kKind{
    "--kind",        "KIND",
    "Of the reader", Count::optional,
    Names::none,     "kafka_group,share_group,amqp_queue,mqtt_session,pulsar_subscription,pulsar_reader,other"};
inline constexpr Parameter kSearch{"--search", "TEXT", "Only those with this text in a name"};
inline constexpr Parameter kLimit{"--limit", "N", "Only the first N"};
inline constexpr Parameter kYes{"--yes", "", "Do not ask first", Count::optional, Names::none, "", 'y'};

struct NamedTopic {
  std::string space;
  std::string name;
  std::string private_to;

  std::string text() const;
  Route route() const;
  // Lists its readers.
  Route subscriptions() const;
};

// What --namespace or its variable says; empty for all.
std::string chosen_namespace(const Arguments& arguments);
// That, or else the user's own.
std::string default_namespace(const Arguments& arguments, Api& api);
Route namespace_route(std::string_view space, std::string_view collection = "namespaces");
NamedTopic named_topic(const Arguments& arguments, Api& api, std::string_view operand = "TOPIC");
// Of a topic or a subscription in an answer, where `member` holds the topic's name.
std::string topic_text(const Json& item, std::string_view member);

std::optional<std::int64_t> chosen_partition(const Arguments& arguments);
std::int64_t chosen_limit(const Arguments& arguments);
// JSON cannot carry other bytes, so they are refused rather than changed.
Json utf8(std::string_view what, const std::string& text);

// Returns if --yes was given, or the operator agrees on the terminal.
void confirm(const Arguments& arguments, std::string_view question);

// A user or a namespace may be named before it is made, but at a terminal that is more often a slip.
void warn_if_absent(const Route& route, Api& api);

// Prints `answer` if --json was given, and says whether it did.
bool printed_json(const Arguments& arguments, const Json& answer);
// Says what was done; with --json, gives the broker's answer, if it had one.
void report(const Arguments& arguments, const std::string& sentence, const Json& answer = {});
// Prints a table under an empty line, unless it has no rows.
void print_below(const Table& table);
std::string yes_or_no(const Json& flag);

}  // namespace braid::cli
