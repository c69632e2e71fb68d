#pragma once
#include "command.h"

namespace braid::cli {

Command serve_command();
Subject config_commands();
Command plugins_command();
Command status_command();
Command doctor_command();
Subject topic_commands();
Subject subscription_commands();
Command produce_command();
Command consume_command();
Command peek_command();
Subject connection_commands();
Subject tenant_commands();
Subject namespace_commands();
Subject policy_commands();
Subject user_commands();
Subject permission_commands();
Subject token_commands();
Subject import_commands();
Command whoami_command();
Command completion_command();

}  // namespace braid::cli
