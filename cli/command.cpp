#include "command.h"

#include <algorithm>

#include "commands/subjects.h"

namespace braid::cli {
namespace {

Subject alone(Command command) { return {command.name, command.summary, {std::move(command)}}; }

// Whether the word was taken as a noun or a verb.
bool follow(Selection& selection, std::string_view word) {
  if (selection.subject == nullptr) {
    const auto subject = std::ranges::find(all_subjects(), word, &Subject::name);
    if (subject == all_subjects().end()) return false;
    selection.subject = &*subject;
    if (subject->commands.front().name == word) selection.command = subject->commands.data();
    return true;
  }
  const auto command = std::ranges::find(selection.subject->commands, word, verb_of);
  if (command == selection.subject->commands.end()) return false;
  selection.command = &*command;
  return true;
}

}  // namespace

const std::vector<Subject>& all_subjects() {
  static const std::vector<Subject> subjects{
      alone(serve_command()),   config_commands(),     alone(plugins_command()), alone(status_command()),
      alone(doctor_command()),  topic_commands(),      subscription_commands(),  alone(produce_command()),
      alone(consume_command()), alone(peek_command()), connection_commands(),    tenant_commands(),
      namespace_commands(),     policy_commands(),     user_commands(),          permission_commands(),
      token_commands(),         import_commands(),     alone(whoami_command()),  alone(completion_command())};
  return subjects;
}

const Parameters& common_options() {
  static const Parameters options{
      {"--json", "", "Print JSON, for scripts"},
      {"--namespace", "TENANT/NAME", "Where short topic names are, and what lists cover (BRAID_NAMESPACE)",
       Count::optional, Names::namespaces, "", 'n'},
      {"--url", "URL", "The broker's HTTP listener (BRAID_URL; default: http://127.0.0.1:8080)"},
      {"--user", "NAME", "Log in as this user (BRAID_USER)", Count::optional, Names::none, "", 'u'},
      {"--password-file", "FILE", "Holds the password (BRAID_PASSWORD_FILE, BRAID_PASSWORD); otherwise it is asked for",
       Count::optional, Names::files},
      {"--token-file", "FILE", "Holds a JWT to log in with (BRAID_TOKEN_FILE, BRAID_TOKEN)", Count::optional,
       Names::files},
      {"--tls-ca", "FILE", "Trust these certificates, not the system's (BRAID_TLS_CA)", Count::optional, Names::files},
      {"--tls-cert", "FILE", "A client certificate (BRAID_TLS_CERT)", Count::optional, Names::files},
      {"--tls-key", "FILE", "Its private key (BRAID_TLS_KEY)", Count::optional, Names::files},
      {"--timeout", "DURATION", "How long to wait for each answer; 0 for ever (default: 2m)"}};
  return options;
}

Parameters parameters_of(const Command& command) {
  Parameters all = command.parameters;
  if (!command.uses_broker) return all;
  // A command may describe a common option in its own words.
  for (const Parameter& option : common_options()) {
    if (find_option(command.parameters, option.name) == nullptr) all.push_back(option);
  }
  return all;
}

Selection select_command(const std::vector<std::string>& words) {
  Selection selection;
  bool is_value = false;
  for (const std::string& word : words) {
    if (selection.command == nullptr && selection.unknown.empty() && !is_value && !word.starts_with('-')) {
      if (follow(selection, word)) continue;
      selection.unknown = word;
    }
    const Parameter* option = is_value ? nullptr : find_option(common_options(), word);
    is_value = option != nullptr && !option->value.empty();
    selection.rest.push_back(word);
  }
  return selection;
}

const Parameter* find_option(const Parameters& parameters, std::string_view word) {
  const auto found = std::ranges::find_if(parameters, [word](const Parameter& each) {
    return each.is_option() && (each.name == word || (word.size() == 2 && word[0] == '-' && word[1] == each.letter));
  });
  return found == parameters.end() ? nullptr : &*found;
}

std::string_view verb_of(const Command& command) { return command.name.substr(command.name.find(' ') + 1); }

}  // namespace braid::cli
