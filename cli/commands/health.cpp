#include "shared.h"
#include "subjects.h"

namespace braid::cli {
namespace {

Table summary_of(const Json& overview, const std::string& url) {
  const Json counts = overview["counts"];
  Table table;
  table.add({"Broker",
             concat(url, ", version ", overview["version"].text(), overview["draining"].flag() ? ", draining" : "")});
  if (!overview["uptime_ms"].is_null()) table.add({"Up for", age_text(overview["uptime_ms"].number())});
  table.add({"Access", overview["secured"].flag() ? "by login" : "open to all, until it has a user"});
  table.add({"Holds",
             join({counted(counts["tenants"].number(), "tenant"), counted(counts["namespaces"].number(), "namespace"),
                   counted(counts["topics"].number(), "topic"), counted(counts["partitions"].number(), "partition")},
                  ", ")});
  if (const Json disk = overview["disk"]; disk.is_object()) {
    table.add(
        {"Disk", concat(size_text(disk["data_bytes"].number()), " of data, ", size_text(disk["free_bytes"].number()),
                        " free of ", size_text(disk["total_bytes"].number()),
                        disk["full"].flag() ? "; nearly full, so AMQP publishers are blocked" : "")});
  }
  return table;
}

void show_status(const Arguments& arguments, Api& api) {
  const Json overview = api.get(Route("overview"));
  if (printed_json(arguments, overview)) return;
  summary_of(overview, api.url()).print();
  Table protocols({"PROTOCOL", ">CONNECTIONS", ">MESSAGES IN", ">BYTES IN", ">MESSAGES OUT", ">BYTES OUT"});
  for (const Json& each : overview["protocols"].items()) {
    protocols.add({each["protocol"].text(), each["connections"].text(), each["messages_in"].text(),
                   size_text(each["bytes_in"].number()), each["messages_out"].text(),
                   size_text(each["bytes_out"].number())});
  }
  print_below(protocols);
  Table listeners({"LISTENER", "ADDRESS", "TLS"});
  for (const Json& each : overview["listeners"].items()) {
    listeners.add({each["name"].text(), each["address"].text(), yes_or_no(each["tls"])});
  }
  print_below(listeners);
}

void print_diagnosis(const Json& diagnosis, std::int64_t problems) {
  for (const Json& finding : diagnosis["findings"].items()) {
    say(concat(finding["severity"].text(), ": ", finding["message"].text()));
    say("  " + finding["advice"].text());
    if (finding["command"].is_text()) say("    " + finding["command"].text());
    print("\n");
  }
  if (const std::int64_t omitted = diagnosis["omitted"].number(); omitted > 0) {
    say(concat("Not shown: ", omitted, " more of the same kinds. Narrow the check with --namespace."));
  }
  const Json checked = diagnosis["checked"];
  say(concat("Checked ", checked["broker"].flag() ? "the broker, " : "", counted(checked["topics"].number(), "topic"),
             " and ", counted(checked["subscriptions"].number(), "subscription"), ": ",
             problems == 0 ? "no problems" : counted(problems, "problem"), '.'));
}

void diagnose(const Arguments& arguments, Api& api) {
  api.set_activity("Checking every topic");
  const Json diagnosis =
      api.get(Route("doctor").with("namespace", chosen_namespace(arguments)).with_flag("fresh", true));
  std::int64_t problems = 0;
  for (const Json& finding : diagnosis["findings"].items()) problems += finding["severity"].text() != "info" ? 1 : 0;
  if (!printed_json(arguments, diagnosis)) print_diagnosis(diagnosis, problems);
  if (problems > 0) throw Failure(Exit::problems, "");
}

}  // namespace

Command status_command() {
  return {"status", "Show the broker's counts, disk, traffic and listeners",       {},
          "",       {"braid status", "braid status --json | jq .disk.free_bytes"}, show_status};
}

Command doctor_command() {
  return {"doctor",
          "Say what is wrong, and what to do about it",
          {},
          "It changes nothing. Read a suggested command before you run it: some discard messages.\n"
          "The exit status is 7 if a finding is a warning or critical.",
          {"braid doctor", "braid doctor --namespace acme/prod --json"},
          diagnose};
}

}  // namespace braid::cli
