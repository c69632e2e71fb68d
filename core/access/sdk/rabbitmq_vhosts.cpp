#include <charconv>
#include <cstdint>

#include "braid/rabbitmq_access.h"
#include "braid/text.h"
#include "braid/topic.h"

namespace braid::rabbitmq {
namespace {

constexpr std::string_view kTenant = "vhost/";

}  // namespace

std::string namespace_of(std::string_view vhost, std::string_view own_space) {
  if (vhost == "/") return std::string(own_space);
  if (is_namespace_name(vhost)) return std::string(vhost);
  std::string space(kTenant);
  for (const char& c : vhost) {
    const bool plain = c == '.' || is_portable_name({&c, 1});
    space += plain ? std::string(1, c) : concat('=', to_hex({&c, 1}));
  }
  return space;
}

std::string vhost_of(std::string_view space, std::string_view own_space) {
  if (space == own_space) return "/";
  if (!space.starts_with(kTenant)) return std::string(space);
  std::string vhost;
  for (std::size_t at = kTenant.size(); at < space.size(); ++at) {
    auto byte = static_cast<std::uint8_t>(space[at]);
    if (byte == '=') {
      const std::string_view digits = space.substr(at + 1, 2);
      std::from_chars(digits.begin(), digits.end(), byte, 16);
      at += digits.size();
    }
    vhost += static_cast<char>(byte);
  }
  return namespace_of(vhost, own_space) == space ? vhost : std::string(space);
}

}  // namespace braid::rabbitmq
