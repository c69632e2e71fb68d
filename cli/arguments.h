#pragma once
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace braid::cli {

// What a command line gave, by the names of its command's parameters: "TOPIC", "--count".
class Arguments {
 public:
  void add(std::string_view name, std::string value);

  bool has(std::string_view name) const;
  std::vector<std::string> all(std::string_view name) const;
  // The last one given.
  std::optional<std::string> find(std::string_view name) const;
  std::string text(std::string_view name) const { return find(name).value_or(""); }
  // Throws a usage Failure for what is no number in this range.
  std::optional<std::int64_t> number(std::string_view name, std::int64_t least, std::int64_t most = INT64_MAX) const;
  // The option's value, or else the environment variable's.
  std::string text_or_variable(std::string_view name, const char* variable) const;
  // Throws a usage Failure if more than one of them is given.
  void allow_one_of(const std::vector<std::string>& names) const;

 private:
  std::map<std::string, std::vector<std::string>, std::less<>> values_;
};

// Empty if it is not set.
std::string environment_variable(const char* name);

}  // namespace braid::cli
