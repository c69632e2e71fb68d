#include "completion.h"

#include "api.h"
#include "braid/text.h"
#include "command.h"
#include "commands/shared.h"
#include "failure.h"
#include "terminal.h"
#include "words.h"

namespace braid::cli {
namespace {

using Words = std::vector<std::string>;

constexpr std::int64_t kMaxNames = 1000;

// As a shell splits and unquotes it, but expanding nothing. The last word is the one being typed, and may be empty.
Words words_of(std::string_view line) {
  Words words(1);
  char open_quote = 0;
  for (std::size_t i = 0; i < line.size(); ++i) {
    const char each = line[i];
    if (each == '\\' && open_quote != '\'') {
      ++i;
      if (i < line.size() && line[i] != '\n') words.back() += line[i];
    } else if (open_quote != 0 ? each == open_quote : each == '\'' || each == '"') {
      open_quote = open_quote != 0 ? '\0' : each;
    } else if (open_quote != 0 || (each != ' ' && each != '\t')) {
      words.back() += each;
    } else if (!words.back().empty()) {
      words.emplace_back();
    }
  }
  return words;
}

// What the words before the cursor gave, and the parameter that the next one is for.
struct Progress {
  Arguments arguments;
  const Parameter* next = nullptr;
};

const Parameter* next_operand(const Parameters& parameters, const Arguments& given) {
  for (const Parameter& each : parameters) {
    if (!each.is_option() && (each.count == Count::any || !given.has(each.name))) return &each;
  }
  return nullptr;
}

Progress read_so_far(const Parameters& parameters, const Words& words) {
  Progress progress;
  const Parameter* awaited = nullptr;
  for (const std::string& word : words) {
    if (awaited != nullptr) {
      progress.arguments.add(std::exchange(awaited, nullptr)->name, word);
    } else if (const std::size_t equals = word.find('='); word.starts_with("--") && equals != std::string::npos) {
      progress.arguments.add(word.substr(0, equals), word.substr(equals + 1));
    } else if (const Parameter* option = find_option(parameters, word)) {
      if (!option->value.empty()) awaited = option;
    } else if (const Parameter* operand = next_operand(parameters, progress.arguments)) {
      progress.arguments.add(operand->name, word);
    }
  }
  progress.next = awaited != nullptr ? awaited : next_operand(parameters, progress.arguments);
  return progress;
}

void add_members(Words& names, const std::vector<Json>& items, std::string_view member) {
  for (const Json& item : items) names.push_back(item[member].text());
}

void add_topics(Words& names, const std::string& typed, const Arguments& arguments, Api& api) {
  const std::string home = default_namespace(arguments, api);
  const std::size_t first = typed.find('/');
  const std::size_t second = first == std::string::npos ? first : typed.find('/', first + 1);
  const Route route =
      second == std::string::npos
          ? Route("topics")
          : Route("topics").with("namespace", typed.substr(0, second)).with("search", typed.substr(second + 1));
  for (const Json& topic : api.list(route, "topics", kMaxNames)) {
    const bool is_short = first == std::string::npos && topic["namespace"].text() == home;
    names.push_back(is_short ? topic["name"].text() : concat(topic["namespace"].text(), '/', topic["name"].text()));
  }
}

Words ask_broker(Names wanted, const std::string& typed, Arguments arguments) {
  arguments.add("--timeout", "2s");
  Api api(arguments, Api::Asking::never);
  Words names;
  const auto search = [&](std::string_view collection) {
    add_members(names, api.list(Route(collection).with("search", typed), collection, kMaxNames), "name");
  };
  try {
    if (wanted == Names::tenants) search("tenants");
    if (wanted == Names::namespaces || wanted == Names::namespaces_and_topics) search("namespaces");
    if (wanted == Names::topics || wanted == Names::namespaces_and_topics) add_topics(names, typed, arguments, api);
    if (wanted == Names::users) add_members(names, api.get(Route("users"))["users"].items(), "name");
    if (wanted == Names::subscriptions && arguments.has("TOPIC")) {
      add_members(names, api.list(named_topic(arguments, api).subscriptions(), "subscriptions", kMaxNames),
                  "short_name");
    }
  } catch (const Failure&) {
    // A broker that is down, or wants a login, offers no names.
  }
  return names;
}

}  // namespace

void print_completions(std::string_view line) {
  Words words = words_of(line);
  const std::string typed = words.back();
  words.pop_back();
  if (!words.empty()) words.erase(words.begin());
  const Selection selection = select_command(words);
  const Parameters parameters = selection.command != nullptr ? parameters_of(*selection.command) : common_options();
  const Progress progress = read_so_far(parameters, selection.rest);
  const bool wants_value = progress.next != nullptr && (progress.next->is_option() || !typed.starts_with('-'));
  if (wants_value && progress.next->names == Names::files) return print("files\n");

  std::string offers = "words\n";
  const auto offer = [&](std::string_view word, std::string_view meaning = {}) {
    if (word.starts_with(typed) && harmless(word) == word) offers += concat(word, '\t', meaning, '\n');
  };
  if (wants_value) {
    for (const std::string& choice : split(progress.next->choices, ',')) offer(choice);
    for (const std::string& name : ask_broker(progress.next->names, typed, progress.arguments)) offer(name);
  } else if (typed.starts_with('-')) {
    offer("--help", "Show the usage and examples");
    for (const Parameter& each : parameters) offer(each.name, each.help);
  } else if (selection.subject == nullptr && selection.unknown.empty()) {
    for (const Subject& subject : all_subjects()) offer(subject.name, subject.summary);
  } else if (selection.command == nullptr && selection.unknown.empty()) {
    for (const Command& command : selection.subject->commands) offer(verb_of(command), command.summary);
  }
  print(offers);
}

}  // namespace braid::cli
