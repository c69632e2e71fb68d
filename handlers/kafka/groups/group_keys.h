#pragma once
#include <string>
#include <string_view>
#include <vector>

#include "braid/home.h"

// The keys of a group's Table, or how they start. Every value is made by pack(). Stored on disk: never change.
namespace braid::kafka {

inline constexpr std::string_view kGenerationKey = "g";  // Present for as long as a classic group exists.
inline constexpr std::string_view kMemberPrefix = "m";   // Then the member id.
inline constexpr std::string_view kPromisePrefix = "p";  // Then the member id.

inline constexpr std::string_view kEpochsKey = "G";  // In place of kGenerationKey, if the broker assigns.
// Then the member id.
inline constexpr std::string_view kProfilePrefix = "M";
inline constexpr std::string_view kProgressPrefix = "P";
inline constexpr std::string_view kTargetPrefix = "T";

inline constexpr std::string_view kFenceKey = "f";  // Present after a forced move, until a member joins.

inline constexpr std::string_view kOffsetPrefix = "o";   // Then the topic id and the partition.
inline constexpr std::string_view kPendingPrefix = "t";  // Then the transaction, the topic id and the partition.
inline constexpr std::string_view kEndedPrefix = "e";    // Then the transactor's id.

inline void erase_keys(Table& table, std::string_view prefix) {
  std::vector<std::string> keys;
  table.scan(prefix, [&keys](std::string_view key, std::string_view /*value*/) { keys.emplace_back(key); });
  for (const std::string& key : keys) table.erase(key);
}

}  // namespace braid::kafka
