#pragma once
#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "braid/users.h"

// RabbitMQ's vhosts, users and permissions in Braid's terms.
namespace braid::rabbitmq {

// Vhost "/" is `own_space`, and one of the form tenant/name is that namespace. Any other is a namespace of the tenant
// "vhost", in whose name =XX stands for a byte that a namespace cannot hold.
std::string namespace_of(std::string_view vhost, std::string_view own_space);
std::string vhost_of(std::string_view space, std::string_view own_space);

// With an exchange's name after it, the kind of that exchange's routing keys. Ask to produce when publishing to a topic
// exchange, and to consume when binding to one. A user who has no grant of the kind is not restricted.
inline constexpr std::string_view kRoutingKeysOf = "routing-key:";

// Each pattern is searched for in the name of a queue or an exchange. An empty one allows nothing.
struct Permission {
  std::string user;
  std::string space;
  std::string configure;
  std::string write;
  std::string read;
};

// These patterns are of routing keys, and may hold {username} and {vhost}.
struct TopicPermission {
  std::string user;
  std::string space;
  std::string exchange;
  std::string write;
  std::string read;
};

// Each replaces what the matching clear_ removes. A pattern has RE2's syntax, and may start with ^(?!...) besides;
// any other fails as invalid_argument.
Result<GrantChange> set_permission(const Permission& permission);
Result<GrantChange> set_topic_permission(const TopicPermission& permission);
// Removes all that permissions_in() shows of the user there.
GrantChange clear_permission(std::string user, std::string space);
// Without an exchange, of all.
GrantChange clear_topic_permission(std::string user, std::string space, std::optional<std::string> exchange);

// By user and namespace. A grant for all of one namespace shows as ".*"; other grants that were not made here do not
// show.
std::vector<Permission> permissions_in(std::span<const Grant> grants);
std::vector<TopicPermission> topic_permissions_in(std::span<const Grant> grants);

// `algorithm` is a hashing_algorithm, such as "rabbit_password_hashing_sha256", which is what an empty one means.
Result<ForeignHash> password_hash(std::string_view algorithm, std::string text);
// `user`, with what its tags mean: "administrator" makes a superuser, and "monitoring" gives a grant to monitor.
AccessChange set_user(UserChange user);

struct Import {
  AccessChange change;
  std::size_t permissions = 0;        // As the file counts them.
  std::vector<std::string> warnings;  // What was left out, or works in another way here.
};

// The users, permissions and topic permissions of exported definitions, which are JSON in UTF-8. `own_space` is what
// vhost "/" stands for. Fails as invalid_argument, naming the entry.
Result<Import> read_definitions(std::string_view text, std::string_view own_space);
// Leaves out the users who are superusers here, so that a name in both can neither take one over nor lock one out.
void spare_superusers(const Users& users, Import& import);

}  // namespace braid::rabbitmq
