#include <algorithm>
#include <map>

#include "messages.h"
#include "subjects.h"
#include "subscriptions.h"

namespace braid::cli {
namespace {

constexpr std::int64_t kPageMessages = 1000;
constexpr std::int64_t kWaitMs = 10'000;

std::string field_of(const Json& message, char letter) {
  switch (letter) {
    case 'v':
      return bytes_of(message["value"]);
    case 'k':
      return bytes_of(message["key"]);
    case 'h':
      return headers_text(message["headers"]);
    case 's':
      return message["subject"].text();
    case 'p':
      return message["partition"].text();
    case 'o':
      return message["offset"].text();
    case 't':
      return time_text(message["timestamp"].number());
    case '%':
      return "%";
    default:
      throw Failure(Exit::usage, "in --format, a % must be followed by one of v, k, h, s, p, o, t and %");
  }
}

// A pipe or a file gets the very bytes.
std::string formatted(const Json& message, const std::string& format) {
  std::string text;
  for (std::size_t i = 0; i < format.size(); ++i) {
    if (format[i] == '%') {
      const std::string field = field_of(message, format[++i]);
      text += output_is_terminal() ? harmless(field) : field;
    } else if (const std::size_t escape = std::string_view("nt0\\").find(format[i + 1]);
               format[i] == '\\' && escape != std::string_view::npos) {
      text += "\n\t\0\\"[escape];
      ++i;
    } else {
      text += format[i];
    }
  }
  return text;
}

// A page holds only the first thousand headers of a message.
Json with_all_headers(const Json& message, const NamedTopic& topic, Api& api) {
  if (std::ssize(message["headers"].items()) >= message["header_count"].number()) return message;
  const Route route = topic.route() / "messages" / message["partition"].text() / message["offset"].text();
  return api.get(route.with("max_bytes", concat(kMaxMessageBytes)))["message"];
}

void acknowledge(const std::vector<Json>& messages, const NamedTopic& topic, const Arguments& arguments, Api& api) {
  std::map<std::int64_t, std::int64_t> newest;
  for (const Json& message : messages) newest[message["partition"].number()] = message["offset"].number();
  std::vector<Json> through;
  through.reserve(newest.size());
  for (const auto& [partition, offset] : newest)
    through.push_back(Json::object({{"partition", partition}, {"offset", offset}}));
  Json::Members body = naming_reader(arguments, "--subscription");
  body.emplace_back("through", Json::array(through));
  api.send("POST", topic.route() / "subscriptions" / "acknowledge", Json::object(body));
}

void consume(const Arguments& arguments, Api& api) {
  arguments.allow_one_of({"--from", "--subscription"});
  arguments.allow_one_of({"--format", "--json"});
  const std::string format = arguments.find("--format").value_or("%v\\n");
  formatted({}, format);  // A bad format fails before any message is taken.
  const std::int64_t count = arguments.number("--count", 1).value_or(INT64_MAX);
  const std::int64_t wait_ms = arguments.has("--follow") ? kWaitMs : 0;
  const Position from = read_position("--from", arguments.find("--from").value_or("earliest"));
  const NamedTopic topic = named_topic(arguments, api);
  const Route route =
      browsing_route(topic, arguments).with("max_bytes", concat(kMaxMessageBytes)).with("wait_ms", concat(wait_ms));

  Route next = starting_at(route, from);
  for (std::int64_t done = 0; done < count;) {
    const Json page = api.get(next.with("limit", concat(std::min(kPageMessages, count - done))), wait_ms);
    const std::vector<Json> messages = page["messages"].items();
    std::string text;
    for (const Json& each : messages) {
      const Json message = with_all_headers(each, topic, api);
      text += arguments.has("--json") ? message.dump() + '\n' : formatted(message, format);
    }
    // In this order, so that a failure repeats messages rather than loses them.
    print(text);
    if (arguments.has("--subscription") && !messages.empty()) acknowledge(messages, topic, arguments, api);
    done += std::ssize(messages);
    if (!page["more"].flag() && wait_ms == 0) break;
    api.set_activity("Consumed " + counted(done, "message"));
    next = route.with("cursor", page["next"].text());
  }
}

}  // namespace

Command consume_command() {
  return {"consume",
          "Print a topic's messages, whichever protocol wrote them",
          {kTopic,
           {"--from", "POSITION", "earliest (default), latest, an offset, an age such as 15m, or a time"},
           {"--count", "N", "Stop after this many", Count::optional, Names::none, "", 'c'},
           {"--follow", "", "Wait for more at the end", Count::optional, Names::none, "", 'f'},
           {"--subscription", "NAME", "Take what waits for this reader, and acknowledge it", Count::optional,
            Names::subscriptions, "", 's'},
           {"--format", "FORMAT",
            R"(%v value, %k key, %h headers, %s subject, %p partition, %o offset, %t time (default: %v\n))"},
           kPartition,
           kKind,
           kPrivateTo},
          "Without --subscription it takes nothing from any reader. With --json it prints one object a line.\n"
          "A pipe or a file gets the exact bytes; on a terminal, control characters are spelt out.",
          {"braid consume orders --from 15m", "braid consume orders --from latest --follow",
           R"(braid consume orders --format '%p/%o %k %v\n')",
           "braid consume orders --subscription audit --count 10 --json"},
          consume};
}

}  // namespace braid::cli
