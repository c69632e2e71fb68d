#include "shared.h"
#include "subjects.h"

namespace braid::cli {
namespace {

std::string notes_on(const Json& connection) {
  std::vector<std::string> notes;
  for (const char* flag : {"tls", "websocket", "throttled", "congested"}) {
    if (connection[flag].flag()) notes.emplace_back(flag);
  }
  return join(notes);
}

void list(const Arguments& arguments, Api& api) {
  const Route route = Route("connections")
                          .with("namespace", chosen_namespace(arguments))
                          .with("protocol", arguments.text("--protocol"))
                          .with("user", arguments.text("USER"))
                          .with("search", arguments.text("--search"));
  const std::vector<Json> connections = api.list(route, "connections", chosen_limit(arguments));
  if (printed_json(arguments, Json::array(connections))) return;
  Table table({">ID", "PROTOCOL", "CLIENT", "USER", "NAMESPACE", "ADDRESS", ">AGE", ">IN", ">OUT", "NOTES"});
  for (const Json& each : connections) {
    table.add({each["id"].text(), each["protocol"].text(), each["name"].text(), each["user"].text(),
               each["namespace"].text(), each["address"].text(), age_text(now() - each["since"].number()),
               each["messages_in"].text(), each["messages_out"].text(), notes_on(each)});
  }
  table.print("No connections.");
}

void close(const Arguments& arguments, Api& api) {
  const std::string id = concat(*arguments.number("ID", 0));
  api.send("DELETE", Route("connections") / id);
  report(arguments, concat("Closed connection ", id, '.'));
}

}  // namespace

Subject connection_commands() {
  return {"connections",
          "List and close the connections of every protocol",
          {{"connections list",
            "List connections, oldest first",
            {{"USER", "", "Only this user's", Count::optional, Names::users},
             {"--protocol", "NAME", "Only those of kafka, amqp, mqtt, native or a plugin"},
             kSearch,
             kLimit},
            "IN and OUT count messages. A throttled connection is held to a quota; a congested one reads too slowly.",
            {"braid connections list", "braid connections list acme-app --protocol mqtt"},
            list},
           {"connections close",
            "Close a connection",
            {{"ID", "", "As the list shows it", Count::one}},
            "Most clients connect again. To keep one out, change or delete its user.",
            {"braid connections close 42"},
            close}}};
}

}  // namespace braid::cli
