#include "input.h"
#include "shared.h"
#include "subjects.h"

namespace braid::cli {
namespace {

constexpr std::size_t kMaxFileBytes = 128 << 20;

void import_file(std::string_view format, const Arguments& arguments, Api& api) {
  const bool dry_run = arguments.has("--dry-run");
  const Route route =
      (Route("imports") / format).with("namespace", chosen_namespace(arguments)).with_flag("dry_run", dry_run);
  api.set_activity("Importing");
  const Json answer = api.upload(route, Input(arguments.text("FILE")).read_all(kMaxFileBytes));
  if (printed_json(arguments, answer)) return;
  for (const std::string& warning : answer["warnings"].texts()) note("warning: " + warning);
  say(concat(dry_run ? "Would import " : "Imported ", counted(answer["users"].number(), "user"), " and ",
             counted(answer["permissions"].number(), "permission"), '.'));
}

Parameters parameters(std::string_view file, std::string_view space) {
  return {{"FILE", "", file, Count::one, Names::files},
          {"--namespace", "TENANT/NAME", space, Count::optional, Names::namespaces, "", 'n'},
          {"--dry-run", "", "Only count and warn"}};
}

}  // namespace

Subject import_commands() {
  return {
      "import",
      "Bring in RabbitMQ's or Mosquitto's users and permissions",
      {{"import rabbitmq",
        "Import the users and permissions of RabbitMQ's exported definitions",
        parameters("From rabbitmqctl export_definitions; - for stdin", "The namespace that the virtual host / becomes"),
        "The old passwords keep working.",
        {"braid import rabbitmq definitions.json --dry-run", "braid import rabbitmq definitions.json"},
        [](const Arguments& arguments, Api& api) { import_file("rabbitmq", arguments, api); }},
       {"import mosquitto-passwords",
        "Import a Mosquitto password file",
        parameters("Its password_file; - for stdin", "The users' namespace"),
        "The old passwords keep working.",
        {"braid import mosquitto-passwords passwords.txt --namespace acme/prod"},
        [](const Arguments& arguments, Api& api) { import_file("mosquitto-passwords", arguments, api); }},
       {"import mosquitto-acl",
        "Import a Mosquitto ACL file",
        parameters("Its acl_file; - for stdin", "The namespace that the permissions are for"),
        "",
        {"braid import mosquitto-acl acl.txt --namespace acme/prod"},
        [](const Arguments& arguments, Api& api) { import_file("mosquitto-acl", arguments, api); }}}};
}

}  // namespace braid::cli
