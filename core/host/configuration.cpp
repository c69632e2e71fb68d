#include "host/configuration.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <map>
#include <numeric>
#include <optional>
#include <set>

#include "braid/text.h"
#include "host/setting_value.h"
#include "sdk/secrets.h"

namespace braid::host {
namespace {

constexpr std::string_view kVariablePrefix = "BRAID_";
constexpr std::string_view kFileSuffix = ".file";

using Values = std::map<std::string, SettingValue, std::less<>>;
using Keys = std::set<std::string, std::less<>>;

// An underscore in a variable may stand for a dot or for itself, so keys are only ever mapped to
// variables, and never back.
std::string variable_for(std::string_view key) {
  std::string name(kVariablePrefix);
  for (const unsigned char c : key) name += std::isalnum(c) != 0 ? static_cast<char>(std::toupper(c)) : '_';
  return name;
}

std::string lower_case(std::string_view text) {
  std::string lower;
  for (const unsigned char c : text) lower += static_cast<char>(std::tolower(c));
  return lower;
}

// Kubernetes describes each service, such as "braid" or "braid-kafka", to the containers beside it.
bool describes_a_service(std::string_view name, std::string_view value) {
  const auto has = [name](std::string_view part) { return name.find(part) != std::string_view::npos; };
  if (name.ends_with("_SERVICE_HOST") || has("_SERVICE_PORT")) return true;
  if (has("_PORT_") && (has("_TCP") || has("_UDP") || has("_SCTP"))) return true;
  return name.ends_with("_PORT") && value.find("://") != std::string_view::npos;
}

// The operator commands read these, and may share a shell or a container with the broker.
bool is_for_commands(std::string_view name) {
  constexpr std::array kNames{"URL",        "USER",      "PASSWORD", "PASSWORD_FILE", "TOKEN",
                              "TOKEN_FILE", "NAMESPACE", "TLS_CA",   "TLS_CERT",      "TLS_KEY"};
  return std::ranges::find(kNames, name.substr(kVariablePrefix.size())) != kNames.end();
}

bool is_secret(std::string_view key, const SettingValue& value) {
  return value.secret || key.ends_with("password") || key.ends_with("secret");
}

std::size_t edit_distance(std::string_view from, std::string_view to) {
  std::vector<std::size_t> row(to.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char c : from) {
    std::size_t diagonal = row[0]++;
    for (std::size_t i = 1; i < row.size(); ++i) {
      const std::size_t replaced = diagonal + (c == to[i - 1] ? 0 : 1);
      diagonal = row[i];
      row[i] = std::min({replaced, row[i] + 1, row[i - 1] + 1});
    }
  }
  return row.back();
}

// The known name that `given` is a slip for: a near spelling, or else the same key under another table.
std::optional<std::string> closest(std::string_view given, const Keys& known) {
  const std::string lower = lower_case(given);
  const std::string_view stem = given.starts_with(kVariablePrefix) ? given.substr(kVariablePrefix.size()) : given;
  std::optional<std::string> best;
  std::size_t best_distance = std::clamp<std::size_t>(stem.size() / 3, 2, 4) + 1;
  for (const std::string& name : known) {
    const std::size_t distance = edit_distance(lower, lower_case(name));
    if (distance < best_distance) std::tie(best, best_distance) = std::pair(name, distance);
  }
  if (best) return best;
  const auto misplaced = std::ranges::find_if(known, [given](const std::string& name) {
    return given.ends_with('.' + name) || name.ends_with(concat('.', given));
  });
  if (misplaced == known.end()) return std::nullopt;
  return *misplaced;
}

Error unknown_setting(std::string_view given, std::string_view origin, const Keys& known) {
  const std::optional<std::string> meant = closest(given, known);
  return Error{Errc::invalid_argument, concat("unknown setting ", quote(given), " (", origin, "); ",
                                              meant ? concat("did you mean ", quote(*meant), '?')
                                                    : "remove it, or look up its name in docs/configuration.md")};
}

void add_names_between(const Values& values, const std::string& prefix, const std::string& suffix, Keys& names) {
  for (auto next = values.lower_bound(prefix); next != values.end() && next->first.starts_with(prefix); ++next) {
    const std::string_view rest = std::string_view(next->first).substr(prefix.size());
    if (rest.size() > suffix.size() && rest.ends_with(suffix))
      names.emplace(rest.substr(0, rest.size() - suffix.size()));
  }
}

const SettingValue* find(const Values& values, std::string_view name) {
  const auto found = values.find(name);
  return found != values.end() ? &found->second : nullptr;
}

// Text may be passed on, and end up in anybody's message.
void hide_from_logs(const std::string& text) { add_secret(text); }
void hide_from_logs(const std::vector<std::string>& texts) { std::ranges::for_each(texts, add_secret); }
void hide_from_logs(const auto& /*number*/) {}

}  // namespace

class Configuration::Store {
 public:
  const SettingValue* ask(const std::string& key) {
    asked.insert(key);
    if (key.find('[') != std::string::npos) return find(listed, key);
    const std::string file_key = concat(key, kFileSuffix);
    for (const Values* source : {&overrides, &variables, &file}) {
      const SettingValue* value = find(*source, source == &variables ? variable_for(key) : key);
      const SettingValue* path = find(*source, source == &variables ? variable_for(file_key) : file_key);
      if (value != nullptr && path != nullptr) {
        complain(concat(key, " is given both as a value (", value->origin, ") and as a file (", path->origin,
                        "); remove one"));
      }
      if (path != nullptr) return read_secret(key, *path);
      if (value != nullptr) return value;
    }
    return nullptr;
  }

  void reject(const std::string& key, std::string_view reason) {
    const SettingValue* value = ask(key);
    if (value == nullptr && key.find('[') != std::string::npos) return complain(concat(key, " is missing: ", reason));
    if (value == nullptr)
      return complain(concat("the default for ", key, " cannot be used: ", conceal_secrets(reason)));
    const std::string shown = is_secret(key, *value) ? "" : quote(value->shown) + ' ';
    complain(concat("bad value ", shown, "for ", key, " (", value->origin, "): ", conceal_secrets(reason)));
  }

  Status check_keys(const Values& values) const {
    for (const auto& [key, value] : values) {
      if (asked.contains(key) || excuses(key)) continue;
      if (key.ends_with(kFileSuffix) && asked.contains(key.substr(0, key.size() - kFileSuffix.size()))) continue;
      return unknown_setting(key, value.origin, asked);
    }
    return {};
  }

  Status check_variables() const {
    Keys known;
    for (const std::string& key : asked) known.insert({variable_for(key), variable_for(concat(key, kFileSuffix))});
    for (const auto& [name, value] : variables) {
      if (known.contains(name) || excuses(name) || is_for_commands(name) || describes_a_service(name, value.shown))
        continue;
      return unknown_setting(name, "from the environment", known);
    }
    return {};
  }

  Values overrides;
  Values variables;  // By the variable's name.
  Values file;
  Values listed;  // From the lists of tables that were asked for.
  Keys asked;
  Keys changed;
  Keys excused_prefixes;
  std::optional<Error> first_bad_value;
  std::map<std::string, std::unique_ptr<Settings>, std::less<>> sections;

 private:
  void complain(std::string message) {
    if (!first_bad_value) first_bad_value = Error{Errc::invalid_argument, std::move(message)};
  }

  // Each file is read once, as it may be a pipe.
  const SettingValue* read_secret(const std::string& key, const SettingValue& path) {
    if (const SettingValue* known = find(secrets_, key)) return known;
    Result<SettingValue> value = read_secret_value(path.shown);
    if (!value) {
      complain(concat("cannot read the file ", quote(path.shown), " for ", key, " (", path.origin,
                      "): ", value.error().message, "; check the path, and that the broker's user may read it"));
      return nullptr;
    }
    value->origin = concat("in the file ", quote(path.shown), ", ", path.origin);
    return &(secrets_[key] = std::move(*value));
  }

  bool excuses(std::string_view name) const {
    return std::ranges::any_of(excused_prefixes,
                               [name](const std::string& prefix) { return name.starts_with(prefix); });
  }

  Values secrets_;  // By the key that they are the value of.
};

class Configuration::Section final : public Settings {
 public:
  Section(Store& store, std::string_view name) : store_(store), prefix_(name.empty() ? "" : concat(name, '.')) {}

  bool flag(std::string_view key, bool fallback) override {
    return read(key, fallback, "use true or false", [](const SettingValue& value) { return value.flag; });
  }

  std::int64_t integer(std::string_view key, std::int64_t fallback, std::int64_t min, std::int64_t max) override {
    return read(key, fallback, concat("use a whole number from ", min, " to ", max, ", without quotes"),
                [=](const SettingValue& value) { return within(value.integer, min, max); });
  }

  std::int64_t size(std::string_view key, std::int64_t fallback, std::int64_t min, std::int64_t max) override {
    return read(key, fallback, concat("use a size such as \"64MiB\", from ", min, " to ", max, " bytes"),
                [=](const SettingValue& value) {
                  return within(value.integer ? value.integer : parse_size(value.shown), min, max);
                });
  }

  Duration duration(std::string_view key, Duration fallback) override {
    return read(key, fallback,
                R"(use a whole number and a unit, such as "250ms", "30s", "5m", "1h" or "7d", up to 36500d)",
                [](const SettingValue& value) { return parse_duration(value.shown); });
  }

  std::string text(std::string_view key, std::string_view fallback) override {
    return read(key, std::string(fallback), "use text in quotes", [](const SettingValue& value) { return value.text; });
  }

  std::vector<std::string> texts(std::string_view key, std::vector<std::string> fallback) override {
    return read(key, std::move(fallback), R"(use a list such as ["a", "b"], inside single quotes in a shell)",
                [](const SettingValue& value) { return value.texts; });
  }

  void reject(std::string_view key, std::string_view reason) override { store_.reject(concat(prefix_, key), reason); }

 private:
  static std::optional<std::int64_t> within(std::optional<std::int64_t> number, std::int64_t min, std::int64_t max) {
    return number && *number >= min && *number <= max ? number : std::nullopt;
  }

  template <typename T, typename Convert>
  T read(std::string_view key, T fallback, std::string_view advice, Convert convert) {
    const SettingValue* value = store_.ask(concat(prefix_, key));
    if (value == nullptr) return fallback;
    std::optional<T> converted = convert(*value);
    if (!converted) {
      reject(key, advice);
      return fallback;
    }
    if (is_secret(key, *value)) hide_from_logs(*converted);
    if (*converted != fallback) store_.changed.insert(concat(prefix_, key));
    return std::move(*converted);
  }

  Store& store_;
  std::string prefix_;
};

Configuration::Configuration() : store_(std::make_unique<Store>()) {}
Configuration::Configuration(Configuration&&) noexcept = default;
Configuration& Configuration::operator=(Configuration&&) noexcept = default;
Configuration::~Configuration() = default;

Status Configuration::set(std::string_view key, std::string_view value) {
  if (key.empty()) return Error{Errc::invalid_argument, "a setting has no key; write --set KEY=VALUE"};
  for (const SettingValue& each : parse_assignment(key, value, "from --set")) store_->overrides[each.key] = each;
  return {};
}

void Configuration::set_text(const std::string& key, const std::string& text, std::string_view flag) {
  store_->overrides.erase(concat(key, kFileSuffix));
  store_->overrides[key] = {.key = key, .origin = concat("from ", flag), .shown = text, .text = text};
}

void Configuration::load_environment(const char* const* variables) {
  for (; *variables != nullptr; ++variables) {
    const std::string_view entry = *variables;
    const std::size_t equals = entry.find('=');
    if (!entry.starts_with(kVariablePrefix) || equals == std::string_view::npos) continue;
    const std::string_view key = entry.substr(kVariablePrefix.size(), equals - kVariablePrefix.size());
    for (SettingValue& each : parse_assignment(key, entry.substr(equals + 1), "")) {
      const std::string name = variable_for(each.key);
      each.origin = concat("from the environment variable ", name);
      store_->variables[name] = std::move(each);
    }
  }
}

Status Configuration::load_file(const std::string& path) {
  const Result<std::vector<SettingValue>> values = parse_settings_file(path);
  if (!values) return values.error();
  for (const SettingValue& value : *values) {
    // TOML keeps "a.b" and a.b apart, but they name one setting.
    if (store_->file.emplace(value.key, value).second) continue;
    return Error{Errc::invalid_argument,
                 concat("the setting ", quote(value.key), " (", value.origin, ") is given twice; remove one")};
  }
  return {};
}

Settings& Configuration::section(std::string_view name) {
  std::unique_ptr<Settings>& section = store_->sections[std::string(name)];
  if (!section) section = std::make_unique<Section>(*store_, name);
  return *section;
}

std::vector<Settings*> Configuration::tables(std::string_view key) {
  const std::string name(key);
  const SettingValue* list = store_->ask(name);
  if (list == nullptr) return {};
  if (!list->tables) {
    store_->reject(name, concat("use a list of tables: [[", key, "]] in a file, or '[{KEY = \"VALUE\"}]' in a shell"));
    return {};
  }
  std::vector<Settings*> sections;
  for (const std::vector<SettingValue>& table : *list->tables) {
    const std::string section_name = concat(key, '[', sections.size() + 1, ']');
    for (SettingValue value : table) {
      value.key = concat(section_name, '.', value.key);
      if (value.origin.empty()) value.origin = list->origin;
      value.secret = list->secret;
      store_->listed[value.key] = value;
    }
    sections.push_back(&section(section_name));
  }
  return sections;
}

std::vector<std::string> Configuration::names_between(std::string_view parent, std::string_view leaf) const {
  const std::string prefix = concat(parent, '.');
  Keys names;
  Keys in_variables;
  for (const std::string& suffix : {concat('.', leaf), concat('.', leaf, kFileSuffix)}) {
    add_names_between(store_->overrides, prefix, suffix, names);
    add_names_between(store_->file, prefix, suffix, names);
    add_names_between(store_->variables, variable_for(prefix), variable_for(suffix).substr(kVariablePrefix.size()),
                      in_variables);
  }
  for (const std::string& upper : in_variables) {
    const auto spells_it = [&upper](const std::string& name) { return variable_for(name) == variable_for(upper); };
    if (std::ranges::none_of(names, spells_it)) names.insert(lower_case(upper));
  }
  return {names.begin(), names.end()};
}

void Configuration::excuse_section(std::string_view name) {
  store_->excused_prefixes.insert(concat(name, '.'));
  store_->excused_prefixes.insert(variable_for(concat(name, '.')));
}

std::vector<std::string> Configuration::known_keys() const { return {store_->asked.begin(), store_->asked.end()}; }

std::vector<std::string> Configuration::changed_keys() const {
  return {store_->changed.begin(), store_->changed.end()};
}

Status Configuration::check_values() const {
  if (store_->first_bad_value) return *store_->first_bad_value;
  return {};
}

Status Configuration::check() const {
  if (Status values = check_values(); !values) return values;
  if (Status overrides = store_->check_keys(store_->overrides); !overrides) return overrides;
  if (Status variables = store_->check_variables(); !variables) return variables;
  if (Status listed = store_->check_keys(store_->listed); !listed) return listed;
  return store_->check_keys(store_->file);
}

}  // namespace braid::host
