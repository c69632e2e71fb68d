#include "parser.h"

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <algorithm>

#include "braid/text.h"
#include "failure.h"
#include "words.h"

namespace braid::cli {
namespace {

using Words = std::vector<std::string>;

[[noreturn]] void refuse(const std::string& cause) { throw Failure(Exit::usage, cause); }

// Its value is left out, as it may be a secret.
[[noreturn]] void refuse_option(const Parameters& parameters, const std::string& word) {
  const std::string name = word.substr(0, word.starts_with("--") ? word.find('=') : 2);
  if (name == "--password" || name == "--token") {
    refuse(concat("there is no ", name, ", since other users can read a command line; to log in, use ", name, "-file"));
  }
  Words known;
  for (const Parameter& each : parameters) known.emplace_back(each.name);
  refuse(concat("unknown option ", name, did_you_mean(name, known)));
}

// Takes the options, and gives the other words. CLI11 would split an operand such as [1,2], so it is told of none.
Words take_options(const Parameters& parameters, const Words& words, Arguments& arguments) {
  CLI::App app;
  app.set_help_flag();
  app.allow_extras();
  for (const Parameter& each : parameters) {
    if (!each.is_option()) continue;
    const std::string names = each.letter != 0 ? concat('-', each.letter, ',', each.name) : std::string(each.name);
    if (each.value.empty()) {
      app.add_flag(names);
    } else {
      app.add_option(names)->type_name(std::string(each.value))->allow_extra_args(false)->take_all();
    }
  }
  try {
    app.parse(Words(words.rbegin(), words.rend()));
  } catch (const CLI::ParseError& error) {
    refuse(error.what());
  }
  for (const Parameter& each : parameters) {
    if (!each.is_option()) continue;
    for (const std::string& value : app.get_option(std::string(each.name))->results()) {
      if (each.value.empty() && value == "false") continue;
      if (each.value.empty() && value != "true") refuse(concat(each.name, " takes no value"));
      arguments.add(each.name, value);
    }
  }
  return app.remaining();
}

Words operands_among(const Parameters& parameters, Words rest) {
  const auto mark = std::ranges::find(rest, "--");
  for (auto word = rest.begin(); word != mark; ++word) {
    if (word->size() > 1 && word->starts_with('-') && std::isdigit(static_cast<unsigned char>((*word)[1])) == 0) {
      refuse_option(parameters, *word);
    }
  }
  if (mark != rest.end()) rest.erase(mark);
  return rest;
}

void check(const Parameter& parameter, const Arguments& arguments) {
  if (parameter.count == Count::one && !arguments.has(parameter.name)) refuse(concat(parameter.name, " is missing"));
  const Words choices = split(parameter.choices, ',');
  for (const std::string& value : arguments.all(parameter.name)) {
    // An unset shell variable must not turn "this one" into "all".
    if (value.empty() && parameter.names != Names::none && parameter.names != Names::files && !parameter.is_option()) {
      refuse(concat(parameter.name, " is empty"));
    }
    if (!choices.empty() && std::ranges::find(choices, value) == choices.end()) {
      refuse(concat(parameter.name, " cannot be ", quote(value), "; give one of ", join(choices, ", ")));
    }
  }
}

}  // namespace

Arguments parse_arguments(const Parameters& parameters, const Words& words) {
  Parameters with_help = parameters;
  with_help.push_back({.name = "--help", .letter = 'h'});
  Arguments arguments;
  const Words rest = take_options(with_help, words, arguments);
  if (arguments.has("--help")) return arguments;

  const Words operands = operands_among(with_help, rest);
  auto next = operands.begin();
  for (const Parameter& each : parameters) {
    if (each.is_option()) continue;
    while (next != operands.end() && (each.count == Count::any || !arguments.has(each.name))) {
      arguments.add(each.name, *next++);
    }
  }
  if (next != operands.end()) refuse(concat("unexpected argument ", quote(*next)));
  for (const Parameter& each : parameters) check(each, arguments);
  return arguments;
}

}  // namespace braid::cli
