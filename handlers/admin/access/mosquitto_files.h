#pragma once
#include <string>
#include <string_view>

#include "braid/rabbitmq_access.h"

// Mosquitto's password_file and acl_file. Each throws a Failure that names the line, and shows no hash.
namespace braid::admin {

using rabbitmq::Import;

Import read_mosquitto_passwords(std::string_view file);
// For the users that it names, it replaces what an earlier file gave them in `space`.
Import read_mosquitto_acl(std::string_view file, const std::string& space);

}  // namespace braid::admin
