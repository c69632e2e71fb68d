#pragma once
#include <string_view>

#include "braid/users.h"

// How the grants that stand for RabbitMQ's permissions are told from others.
namespace braid::rabbitmq {

// Starts the origin of each.
inline constexpr std::string_view kOrigin = "rabbitmq";

bool is_permission(const Grant& grant);
bool is_topic_permission(const Grant& grant);

}  // namespace braid::rabbitmq
