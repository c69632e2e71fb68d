#include <algorithm>
#include <exception>
#include <utility>

#include "api.h"
#include "braid/text.h"
#include "completion.h"
#include "failure.h"
#include "help.h"
#include "parser.h"
#include "sdk/secrets.h"
#include "terminal.h"
#include "words.h"

namespace braid::cli {
namespace {

using Words = std::vector<std::string>;

std::string help_command(const Selection& selection) {
  if (selection.subject == nullptr) return "braid --help";
  return concat("braid ", selection.command != nullptr ? selection.command->name : selection.subject->name, " --help");
}

Arguments parse(const Selection& selection, const Parameters& parameters) {
  try {
    return parse_arguments(parameters, selection.rest);
  } catch (const Failure& failure) {
    const std::string_view cause = failure.what();
    throw Failure(Exit::usage, concat(cause, cause.ends_with('?') ? " See " : "; see ", help_command(selection)));
  }
}

// What other brokers' tools, and the dashboard, call our commands.
constexpr std::pair<std::string_view, std::string_view> kSynonyms[] = {{"groups", "subscriptions"},
                                                                       {"queues", "subscriptions"},
                                                                       {"sessions", "subscriptions"},
                                                                       {"readers", "subscriptions"},
                                                                       {"consumers", "subscriptions"},
                                                                       {"quotas", "policies"},
                                                                       {"acls", "permissions"},
                                                                       {"vhosts", "namespaces"},
                                                                       {"publish", "produce"},
                                                                       {"rewind", "seek"},
                                                                       {"reset", "seek"},
                                                                       {"add", "create"},
                                                                       {"remove", "delete"}};

std::string guess_command(std::string_view word, const Words& known) {
  for (const auto& [theirs, ours] : kSynonyms) {
    if (word == theirs && std::ranges::find(known, ours) != known.end()) return concat("; did you mean ", ours, '?');
  }
  return did_you_mean(word, known);
}

[[noreturn]] void refuse_unknown_command(const Selection& selection) {
  Words known;
  if (selection.subject == nullptr) {
    for (const Subject& subject : all_subjects()) known.emplace_back(subject.name);
  } else {
    for (const Command& command : selection.subject->commands) known.emplace_back(verb_of(command));
  }
  const std::string guess = guess_command(selection.unknown, known);
  throw Failure(Exit::usage, concat("unknown command ", quote(selection.unknown),
                                    guess.empty() ? "; see " + help_command(selection) : guess));
}

void answer_without_command(const Selection& selection) {
  Parameters parameters = common_options();
  parameters.push_back({"--version"});
  // After an unknown option, the unknown word may be its value, and so a secret.
  Selection before = selection;
  if (!selection.unknown.empty())
    before.rest.erase(std::ranges::find(before.rest, selection.unknown), before.rest.end());
  const Arguments arguments = parse(before, parameters);
  if (!selection.unknown.empty()) refuse_unknown_command(selection);
  if (arguments.has("--version")) return say("braid " BRAID_VERSION);
  if (arguments.has("--help")) return print(help_for(selection));
  for (const std::string& line : split(help_for(selection), '\n')) note(line);
  throw Failure(Exit::usage, "");
}

void run(Words words) {
  if (words.size() == 2 && words[0] == kCompleteCommand) return print_completions(words[1]);
  if (!words.empty() && words[0] == "help") {
    words.erase(words.begin());
    words.emplace_back("--help");
  }
  const Selection selection = select_command(words);
  if (selection.command == nullptr) return answer_without_command(selection);
  const Arguments arguments = parse(selection, parameters_of(*selection.command));
  if (arguments.has("--help")) return print(help_for(selection));
  Api api(arguments);
  selection.command->run(arguments, api);
  clear_progress();
}

int fail(std::string_view cause, Exit status) {
  if (!cause.empty()) note("braid: " + conceal_secrets(cause));
  return static_cast<int>(status);
}

}  // namespace
}  // namespace braid::cli

int main(int argc, char** argv) {
  namespace cli = braid::cli;
  try {
    cli::run({argv + 1, argv + argc});
    return 0;
  } catch (const cli::Failure& failure) {
    return cli::fail(failure.what(), failure.status());
  } catch (const std::exception& failure) {
    return cli::fail(braid::concat("cannot start: ", failure.what(), "; check the process's limits (ulimit -a)"),
                     cli::Exit::failed);
  }
}
