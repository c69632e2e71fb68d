#include <algorithm>
#include <boost/algorithm/string.hpp>
#include <iterator>
#include <map>
#include <nlohmann/json.hpp>
#include <set>
#include <stdexcept>

#include "braid/rabbitmq_access.h"
#include "rabbitmq_origins.h"
#include "vocabulary.h"

namespace braid::rabbitmq {
namespace {

using nlohmann::json;

constexpr std::size_t kMaxBytes = std::size_t{128} << 20;

class BadEntry : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

template <typename T>
Result<T> required(Result<T> result) {
  if (!result) throw BadEntry(result.error().message);
  return result;
}

template <typename... Parts>
Error invalid(const Parts&... parts) {
  return {Errc::invalid_argument, concat(parts...)};
}

bool has(const json& entry, const char* name) { return entry.contains(name) && !entry.at(name).is_null(); }

std::string text_of(const json& entry, const char* name) {
  if (!has(entry, name) || !entry.at(name).is_string()) throw BadEntry(concat("it needs the text ", quote(name)));
  return entry.at(name).get<std::string>();
}

// A list since RabbitMQ 3.9, and before that one text with commas.
std::vector<std::string> tags_of(const json& user) {
  std::vector<std::string> tags;
  if (!has(user, "tags")) return tags;
  // Going through a single value visits that value.
  for (const json& item : user.at("tags")) {
    if (!item.is_string()) throw BadEntry("its tags must be text");
    std::vector<std::string> parts;
    boost::split(parts, item.get<std::string>(), boost::is_any_of(","));
    for (const std::string& part : parts) tags.push_back(boost::trim_copy(part));
  }
  std::erase(tags, "");
  return tags;
}

bool allows_every_name(std::string_view regex) { return regex == ".*" || regex == "^.*" || regex == "^.*$"; }

bool is_monitoring(const Grant& grant) { return grant.kind == access::kBroker && grant.origin == kOrigin; }

class Reader {
 public:
  explicit Reader(std::string_view own_space) : own_space_(own_space) {}

  void read_user(const json& entry) {
    UserChange user{.name = text_of(entry, "name")};
    if (user.name == "guest") {
      return warn(
          "user \"guest\" was left out: RabbitMQ lets it in from its own machine alone, and Braid has no such rule");
    }
    if (user.name == kAnonymousUser)
      return warn("user \"anonymous\" was left out: here, that is whoever does not log in");
    const std::string hash = has(entry, "password_hash") ? text_of(entry, "password_hash") : "";
    if (hash.empty()) {
      user.password = has(entry, "password") ? text_of(entry, "password") : "";
    } else {
      user.foreign_hash =
          *required(password_hash(has(entry, "hashing_algorithm") ? text_of(entry, "hashing_algorithm") : "", hash));
    }
    if (has(entry, "limits") && !entry.at("limits").empty()) {
      warn(concat("the limits of user ", quote(user.name), " were left out: here, a namespace has them"));
    }
    user.tags = tags_of(entry);
    static_cast<void>(required(validate(user)));
    const std::string name = user.name;
    users_[name] = set_user(std::move(user));
  }

  void read_permission(const json& entry) {
    const Permission permission{text_of(entry, "user"), space_of(entry), text_of(entry, "configure"),
                                text_of(entry, "write"), text_of(entry, "read")};
    if (!take({permission.user, permission.space, ""}, set_permission(permission))) return;
    if (permission.write.empty() || permission.write == "^$" || allows_every_name(permission.write)) return;
    warn(concat("user ", quote(permission.user), " may write to ", quote(permission.write), " in ",
                quote(permission.space),
                ": here, that must also match each queue that the user's messages are routed to"));
  }

  void read_topic_permission(const json& entry) {
    const TopicPermission permission{text_of(entry, "user"), space_of(entry), text_of(entry, "exchange"),
                                     text_of(entry, "write"), text_of(entry, "read")};
    Result<GrantChange> change = set_topic_permission(permission);
    // Leaving it out would lift the restriction.
    if (!change) throw BadEntry(change.error().message);
    take({permission.user, permission.space, concat(kRoutingKeysOf, permission.exchange)}, std::move(change));
    if (concat(permission.write, permission.read).find("{client_id}") == std::string::npos) return;
    warn(concat("{client_id} is plain text in the topic permission of user ", quote(permission.user),
                "; a permission on subjects can have %c"));
  }

  Import finish() && {
    GrantChange& all = import_.change.grants;
    std::set<std::string> tagged;
    for (auto& [name, change] : users_) {
      import_.change.users.push_back(std::move(change.users.front()));
      std::ranges::move(change.grants.add, std::back_inserter(all.add));
      all.of_users.push_back(name);
      tagged.insert(name);
    }
    std::set<Scope> scopes;
    for (auto& [scope, grants] : grants_) {
      std::ranges::move(grants, std::back_inserter(all.add));
      all.of_users.push_back(scope[0]);
      scopes.insert(scope);
    }
    all.remove = [scopes = std::move(scopes), tagged = std::move(tagged)](const Grant& grant) {
      if (is_monitoring(grant)) return tagged.contains(grant.user);
      if (is_topic_permission(grant)) return scopes.contains({grant.user, grant.space, grant.kind});
      return is_permission(grant) && scopes.contains({grant.user, grant.space, ""});
    };
    import_.permissions = grants_.size();
    return std::move(import_);
  }

 private:
  // A user, a namespace, and for a topic permission its kind.
  using Scope = std::array<std::string, 3>;

  std::string space_of(const json& entry) const { return namespace_of(text_of(entry, "vhost"), own_space_); }
  void warn(std::string text) { import_.warnings.push_back(std::move(text)); }

  bool take(const Scope& scope, Result<GrantChange> change) {
    // Whoever is given one of these names later must not inherit anything.
    if (scope[0] == "guest" || scope[0] == kAnonymousUser) return false;
    if (change) {
      grants_[scope] = std::move(change->add);
    } else {
      warn(concat("the permission of user ", quote(scope[0]), " in ", quote(scope[1]),
                  " was left out: ", change.error().message));
    }
    return static_cast<bool>(change);
  }

  std::string_view own_space_;
  Import import_;
  std::map<std::string, AccessChange> users_;
  std::map<Scope, std::vector<Grant>> grants_;
};

Result<json> parse(std::string_view text) {
  if (text.size() > kMaxBytes) return invalid("the file may have ", kMaxBytes >> 20, " MiB");
  if (text.find('\0') < 4) return invalid("the file is UTF-16 or UTF-32; save it as UTF-8");
  try {
    return json::parse(text);
  } catch (const json::parse_error& error) {
    // The library's message quotes the file, perhaps at a hash.
    const std::string_view before = text.substr(0, error.byte == 0 ? 0 : error.byte - 1);
    return invalid("the file is not JSON in UTF-8, from line ", std::ranges::count(before, '\n') + 1, ", column ",
                   before.size() - (before.rfind('\n') + 1) + 1, "; `rabbitmqctl export_definitions` writes one");
  } catch (const json::out_of_range&) {
    return invalid("the file holds a number that is too large");
  }
}

}  // namespace

Result<ForeignHash> password_hash(std::string_view algorithm, std::string text) {
  constexpr std::string_view kPrefix = "rabbit_password_hashing_";
  const std::string name =
      boost::to_lower_copy(std::string(algorithm.substr(algorithm.starts_with(kPrefix) ? kPrefix.size() : 0)));
  if (algorithm.empty() || name == "sha256") return ForeignHash{ForeignHashKind::rabbitmq_sha256, std::move(text)};
  if (name == "sha512") return ForeignHash{ForeignHashKind::rabbitmq_sha512, std::move(text)};
  if (name == "md5") return ForeignHash{ForeignHashKind::rabbitmq_md5, std::move(text)};
  return invalid("the hashing_algorithm ", quote(algorithm), " is none of ", kPrefix, "sha256, _sha512 and _md5");
}

AccessChange set_user(UserChange user) {
  AccessChange change;
  if (user.tags) {
    user.superuser = std::ranges::count(*user.tags, "administrator") > 0;
    change.grants = {.remove = is_monitoring, .of_users = {user.name}};
    if (std::ranges::count(*user.tags, "monitoring") > 0) {
      change.grants.add.push_back({.user = user.name,
                                   .space = "*",
                                   .kind = std::string(access::kBroker),
                                   .actions = access::kDescribe,
                                   .origin = std::string(kOrigin)});
    }
  }
  change.users.push_back(std::move(user));
  return change;
}

Result<Import> read_definitions(std::string_view text, std::string_view own_space) {
  const Result<json> file = parse(text);
  if (!file) return file.error();
  if (!file->is_object())
    return invalid("RabbitMQ's definitions are a JSON object, with the lists \"users\" and \"permissions\"");
  Reader reader(own_space);
  for (const auto& [section, read] :
       {std::pair("users", &Reader::read_user), std::pair("permissions", &Reader::read_permission),
        std::pair("topic_permissions", &Reader::read_topic_permission)}) {
    if (!has(*file, section)) continue;
    const json& entries = file->at(section);
    if (!entries.is_array()) return invalid(quote(section), " must be a list");
    for (std::size_t at = 0; at < entries.size(); ++at) {
      try {
        (reader.*read)(entries[at]);
      } catch (const BadEntry& bad) {
        return invalid("entry ", at + 1, " of ", quote(section), ": ", bad.what());
      }
    }
  }
  return std::move(reader).finish();
}

void spare_superusers(const Users& users, Import& import) {
  std::erase_if(import.change.users, [&](const UserChange& change) {
    const Result<User> present = users.find_user(change.name);
    if (!present || !present->superuser) return false;
    import.warnings.push_back(concat("user ", quote(change.name), " is a superuser here, and was left as it is"));
    return true;
  });
}

}  // namespace braid::rabbitmq
