#include "help.h"

#include <algorithm>

#include "braid/text.h"
#include "words.h"

namespace braid::cli {
namespace {

using Rows = std::vector<std::pair<std::string, std::string>>;

std::string section(std::string_view title, const Rows& rows) {
  if (rows.empty()) return {};
  std::size_t width = 0;
  for (const auto& row : rows) width = std::max(width, row.first.size() + 2);
  std::string text = concat('\n', title, ":\n");
  for (const auto& [term, meaning] : rows)
    text += concat("  ", term, std::string(width - term.size(), ' '), meaning, '\n');
  return text;
}

std::string examples(const std::vector<std::string_view>& lines) {
  std::string text = "\nExamples:\n";
  for (const std::string_view line : lines) text += concat("  ", line, '\n');
  return text;
}

std::string spelling(const Parameter& parameter) {
  return concat(parameter.name, parameter.value.empty() ? "" : " ", parameter.value);
}

Rows describe(const Parameters& parameters, bool options) {
  Rows rows;
  for (const Parameter& each : parameters) {
    if (each.is_option() != options) continue;
    rows.emplace_back(each.letter != 0 ? concat('-', each.letter, ", ", spelling(each)) : spelling(each),
                      concat(each.help, each.choices.empty() ? "" : ": ", join(split(each.choices, ','), ", ")));
  }
  return rows;
}

std::string usage(const Command& command) {
  std::string text = concat("braid ", command.name);
  for (const Parameter& each : command.parameters) {
    if (each.count == Count::one) {
      text += concat(' ', spelling(each));
    } else if (!each.is_option()) {
      text += concat(" [", each.name, each.count == Count::any ? "]..." : "]");
    }
  }
  return text + " [options]";
}

std::string command_help(const Command& command) {
  return concat(command.summary, "\n\nUsage: ", usage(command), '\n',
                command.details.empty() ? "" : concat('\n', command.details, '\n'),
                section("Arguments", describe(command.parameters, false)),
                section("Options", describe(command.parameters, true)), examples(command.examples),
                command.uses_broker ? "\nFor --json, --namespace, --url and logging in, see braid --help.\n" : "");
}

std::string subject_help(const Subject& subject) {
  Rows verbs;
  std::vector<std::string_view> lines;
  for (const Command& command : subject.commands) {
    verbs.emplace_back(verb_of(command), command.summary);
    lines.push_back(command.examples.front());
  }
  return concat(subject.summary, "\n\nUsage: braid ", subject.name, " COMMAND [options]\n", section("Commands", verbs),
                examples(lines));
}

std::string program_help() {
  Rows subjects;
  for (const Subject& subject : all_subjects()) subjects.emplace_back(subject.name, subject.summary);
  return concat(
      "Braid: one broker for Kafka, AMQP, MQTT and Pulsar clients\n\n"
      "Usage: braid COMMAND [options]\n       braid COMMAND --help\n       braid --version\n",
      section("Commands", subjects),
      section("Options of the commands that call a broker", describe(common_options(), true)),
      "\nExit status: 0 done, 1 failed, 2 bad usage, 3 no broker reached, 4 not allowed, 5 not found,\n"
      "6 exists or in use, 7 doctor or config check found a problem.\n",
      examples({"braid serve", "braid produce orders hello", "braid subscriptions list",
                "braid --url https://broker.example.com:8443 --user ops doctor"}));
}

}  // namespace

std::string help_for(const Selection& selection) {
  if (selection.command != nullptr) return command_help(*selection.command);
  return selection.subject != nullptr ? subject_help(*selection.subject) : program_help();
}

}  // namespace braid::cli
