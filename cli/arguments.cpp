#include "arguments.h"

#include <cstdlib>

#include "braid/text.h"
#include "failure.h"
#include "words.h"

namespace braid::cli {

void Arguments::add(std::string_view name, std::string value) {
  values_[std::string(name)].push_back(std::move(value));
}

bool Arguments::has(std::string_view name) const { return values_.contains(name); }

std::vector<std::string> Arguments::all(std::string_view name) const {
  return has(name) ? values_.find(name)->second : std::vector<std::string>();
}

std::optional<std::string> Arguments::find(std::string_view name) const {
  return has(name) ? std::optional(values_.find(name)->second.back()) : std::nullopt;
}

std::optional<std::int64_t> Arguments::number(std::string_view name, std::int64_t least, std::int64_t most) const {
  return has(name) ? std::optional(read_number(name, text(name), least, most)) : std::nullopt;
}

std::string Arguments::text_or_variable(std::string_view name, const char* variable) const {
  return find(name).value_or(environment_variable(variable));
}

void Arguments::allow_one_of(const std::vector<std::string>& names) const {
  std::vector<std::string> given;
  for (const std::string& name : names) {
    if (has(name)) given.push_back(name);
  }
  if (given.size() > 1) throw Failure(Exit::usage, concat("give only one of ", join(given, " and ")));
}

std::string environment_variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

}  // namespace braid::cli
