#include "admin/access/mosquitto_files.h"

#include <algorithm>
#include <map>

#include "admin/failure.h"

namespace braid::admin {
namespace {

constexpr std::string_view kOrigin = "mosquitto";
constexpr std::string_view kBlanks = " \t\r";
constexpr Actions kRead = actions_of({Action::consume});
constexpr Actions kWrite = actions_of({Action::produce});

std::string_view trimmed(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(kBlanks), text.size()));
  return text.substr(0, text.find_last_not_of(kBlanks) + 1);
}

std::string_view take_word(std::string_view& text) {
  const std::string_view word = text.substr(0, text.find_first_of(kBlanks));
  text = trimmed(text.substr(word.size()));
  return word;
}

struct Line {
  std::size_t number = 0;
  std::string_view text;

  template <typename... Parts>
  [[noreturn]] void refuse(const Parts&... parts) const {
    fail(HttpStatus::precondition_failed, "line ", number, ": ", parts...);
  }
  void check(const Status& valid) const {
    if (!valid) refuse(valid.error().message);
  }
};

// Without the blank ones and the comments.
std::vector<Line> lines_of(std::string_view file) {
  constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";
  if (file.find('\0') < 8) fail(HttpStatus::precondition_failed, "the file is UTF-16 or UTF-32; save it as UTF-8");
  std::vector<Line> lines;
  for (std::size_t number = 1; !file.empty(); ++number) {
    // On any line, since files get joined.
    if (file.starts_with(kByteOrderMark)) file.remove_prefix(kByteOrderMark.size());
    const std::size_t end = std::min(file.find_first_of("\r\n"), file.size());
    const Line line{number, trimmed(file.substr(0, end))};
    file.remove_prefix(std::min(end + (file.substr(end).starts_with("\r\n") ? 2 : 1), file.size()));
    if (line.text.empty() || line.text.starts_with('#')) continue;
    if (!is_utf8(line.text)) line.refuse("this is not UTF-8; save the file as UTF-8");
    lines.push_back(line);
  }
  if (lines.empty()) fail(HttpStatus::precondition_failed, "the file has nothing to import");
  return lines;
}

// Only in a pattern line are %u and %c placeholders.
std::string filter_of(std::string_view topic, bool has_placeholders) {
  std::string filter;
  for (std::size_t at = 0; at < topic.size(); ++at) {
    const std::string_view pair = topic.substr(at, 2);
    if (topic[at] == '%' && !(has_placeholders && (pair == "%u" || pair == "%c"))) filter += '%';
    filter += topic[at];
  }
  return filter;
}

// `rest` follows "topic" or "pattern". A single word is the topic, even if it spells an access.
Grant read_rule(const Line& line, std::string_view rest, bool is_pattern) {
  const std::string_view first = take_word(rest);
  const std::string_view access = rest.empty() ? "readwrite" : first;
  if (first.empty()) line.refuse("the topic is missing");
  if (access != "read" && access != "write" && access != "readwrite" && access != "deny") {
    line.refuse(quote(access), " is none of read, write, readwrite and deny, one of which a topic with spaces needs");
  }
  return {.kind = "subject",
          .match = Match::filter,
          .pattern = filter_of(rest.empty() ? first : rest, is_pattern),
          .actions = static_cast<Actions>((access == "write" ? 0 : kRead) | (access == "read" ? 0 : kWrite)),
          .denies = access == "deny",
          .origin = std::string(kOrigin)};
}

void add_acl_warnings(Import& import, const std::string& space) {
  const std::vector<Grant>& grants = import.change.grants.add;
  const auto any = [&grants](std::string_view user, bool denies) {
    return std::ranges::any_of(grants,
                               [&](const Grant& grant) { return grant.user == user && grant.denies == denies; });
  };
  if (any(kEveryUser, false)) {
    import.warnings.push_back(
        concat("the pattern lines hold in ", quote(space), " for every user of this broker, of any tenant"));
  }
  if (any(kEveryUser, true))
    import.warnings.emplace_back("here, a pattern that denies also goes before a user's own topic lines");
  if (any(kAnonymousUser, false)) {
    import.warnings.emplace_back(
        "the topic lines before the first user went to the user \"anonymous\", which needs allow_anonymous=true");
  }
}

}  // namespace

Import read_mosquitto_passwords(std::string_view file) {
  Import import;
  std::map<std::string_view, Line> seen;
  for (const Line& line : lines_of(file)) {
    const std::size_t colon = line.text.find(':');
    if (colon == std::string_view::npos) line.refuse("this is not USER:HASH, as mosquitto_passwd writes it");
    const std::string_view name = trimmed(line.text.substr(0, colon));
    const auto [earlier, fresh] = seen.try_emplace(name, line);
    if (!fresh && earlier->second.text == line.text) continue;
    if (!fresh) line.refuse("user ", quote(name), " has another password on line ", earlier->second.number);
    if (name == kAnonymousUser) {
      import.warnings.emplace_back("user \"anonymous\" was left out: here, that is whoever does not log in");
      continue;
    }
    const ForeignHash hash{ForeignHashKind::mosquitto, std::string(trimmed(line.text.substr(colon + 1)))};
    line.check(validate(import.change.users.emplace_back(UserChange{.name = std::string(name), .foreign_hash = hash})));
  }
  return import;
}

Import read_mosquitto_acl(std::string_view file, const std::string& space) {
  Import import;
  GrantChange& change = import.change.grants;
  change.remove = [space](const Grant& grant) { return grant.space == space && grant.origin == kOrigin; };
  change.of_users = {std::string(kEveryUser), std::string(kAnonymousUser)};
  for (const Line& line : lines_of(file)) {
    std::string_view rest = line.text;
    const std::string_view keyword = take_word(rest);
    if (keyword == "user") {
      // Its rights would go to everyone who does not log in.
      if (rest == kAnonymousUser) line.refuse("here, \"anonymous\" is whoever does not log in; rename this user");
      line.check(validate(UserChange{.name = change.of_users.emplace_back(rest)}));
      continue;
    }
    if (keyword != "topic" && keyword != "pattern") line.refuse("this starts with none of user, topic and pattern");
    Grant& grant = change.add.emplace_back(read_rule(line, rest, keyword == "pattern"));
    grant.user = keyword == "pattern" ? std::string(kEveryUser) : change.of_users.back();
    grant.space = space;
    line.check(validate(grant));
  }
  import.permissions = change.add.size();
  add_acl_warnings(import, space);
  return import;
}

}  // namespace braid::admin
