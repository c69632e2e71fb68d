#pragma once
#include <string>
#include <string_view>

#include "braid/rabbitmq_access.h"
#include "braid/text.h"
#include "braid/users.h"

// The kinds of resource that have rules of their own, and sets of actions.
namespace braid::access {

inline constexpr std::string_view kBroker = "broker";
inline constexpr std::string_view kCluster = "cluster";
inline constexpr std::string_view kTenant = "tenant";
inline constexpr std::string_view kNamespace = "namespace";
inline constexpr std::string_view kTopic = "topic";
inline constexpr std::string_view kQueue = "queue";
inline constexpr std::string_view kSchema = "schema";
inline constexpr std::string_view kSubject = "subject";
inline constexpr std::string_view kFilter = "filter";
// All that a filter matches, for a reader who takes records from others.
inline constexpr std::string_view kWholeFilter = "whole-filter";
inline constexpr std::string_view kExchange = "exchange";
// A handler's private topic, if it is made for the one user whose name follows kPersonalPrefix.
inline constexpr std::string_view kPersonal = "personal";
inline constexpr std::string_view kPersonalPrefix = "amq.delayed.";
inline constexpr std::string_view kConnection = "connection";
// Such grants only narrow what others allow.
using rabbitmq::kRoutingKeysOf;
// What permissions call the exchange whose name is empty.
inline constexpr std::string_view kDefaultExchange = "amq.default";

inline constexpr Actions kDescribe = actions_of({Action::describe});
inline constexpr Actions kProduce = actions_of({Action::produce});
inline constexpr Actions kConsume = actions_of({Action::consume});
inline constexpr Actions kCreate = actions_of({Action::create});
inline constexpr Actions kAdmin = actions_of({Action::admin});
inline constexpr Actions kAllActions = kDescribe | kProduce | kConsume | kCreate | kAdmin;

// A grant of such a kind has no use for a pattern.
inline bool is_nameless(std::string_view kind) {
  return kind.empty() || kind == kBroker || kind == kCluster || kind == kNamespace;
}

// \C takes any byte, so a name cannot slip past a denial by not being UTF-8.
inline std::string found_anywhere(std::string_view regex) { return concat("\\C*(?:", regex, ")\\C*"); }

}  // namespace braid::access
