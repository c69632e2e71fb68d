#pragma once
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

// Commands as plain data, from which the parser, the help and the shells' completion all work.
namespace braid::cli {

class Api;
class Arguments;

// What completion offers for a value.
enum class Names : std::uint8_t {
  none,
  files,
  topics,
  subscriptions,
  tenants,
  namespaces,
  users,
  namespaces_and_topics
};

enum class Count : std::uint8_t { optional, one, any };

// An option if its name starts with "--", and otherwise an operand.
struct Parameter {
  std::string_view name;
  std::string_view value;  // What an option's value is called. A switch has none.
  std::string_view help;
  Count count = Count::optional;
  Names names = Names::none;
  std::string_view choices;  // The only values allowed, with commas between them.
  char letter = 0;           // An option's short form.

  bool is_option() const { return name.starts_with("--"); }
};

using Parameters = std::vector<Parameter>;

struct Command {
  std::string_view name;  // Such as "doctor" or "topics list".
  std::string_view summary;
  Parameters parameters;
  std::string_view details;
  std::vector<std::string_view> examples;
  void (*run)(const Arguments&, Api&) = nullptr;  // It fails by throwing a Failure.
  bool uses_broker = true;                        // If so, it takes common_options() too.
};

// A first word of the command line: one command, or the noun of several.
struct Subject {
  std::string_view name;
  std::string_view summary;
  std::vector<Command> commands;
};

const std::vector<Subject>& all_subjects();
const Parameters& common_options();
// Its own and the common ones.
Parameters parameters_of(const Command& command);

// How far the words of a command line lead.
struct Selection {
  const Subject* subject = nullptr;
  const Command* command = nullptr;
  std::vector<std::string> rest;  // The other words, in their order.
  std::string unknown;            // The word that led nowhere, if one did.
};

Selection select_command(const std::vector<std::string>& words);
const Parameter* find_option(const Parameters& parameters, std::string_view word);
// "list" of "topics list".
std::string_view verb_of(const Command& command);

}  // namespace braid::cli
