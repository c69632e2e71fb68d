#pragma once
#include <cstddef>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "braid/result.h"

namespace braid::native::websocket {

inline constexpr std::size_t kMaxJsonDepth = 16;
inline constexpr std::size_t kMaxJsonValues = 65'536;

using TextMap = std::map<std::string, std::string, std::less<>>;

// What a client sends. As in Pulsar, a number or a boolean counts as its text, and null as absent.
struct ClientMessage {
  TextMap fields;
  TextMap properties;
  std::vector<std::string> replication_clusters;

  std::optional<std::string_view> field(std::string_view name) const;
};

// Members that the API does not know are left out.
Result<ClientMessage> parse_client_message(std::string_view json);

// Adds `"name":"value"` to an object that is open at the end of `json`.
void add_member(std::string& json, std::string_view name, std::string_view value);

}  // namespace braid::native::websocket
