#include "host/check.h"
#include "host/serve.h"
#include "plugin_report.h"
#include "shared.h"
#include "subjects.h"

// The commands that work on settings, and need no running broker.
namespace braid::cli {
namespace {

constexpr Parameter kConfig{"--config", "FILE", "A TOML file of settings", Count::optional, Names::files};
constexpr Parameter kSet{"--set", "KEY=VALUE", "One setting; beats BRAID_* variables and the file. Repeatable",
                         Count::any};
constexpr Parameter kDataDirectory{"--data-dir", "DIR", "Where messages are stored (default: ./data)", Count::optional,
                                   Names::files};
constexpr Parameter kJson{"--json", "", "Print JSON"};

host::SettingSources sources_of(const Arguments& arguments) {
  return {arguments.find("--config"),
          arguments.find("--data-dir"),
          arguments.all("--set"),
          {"kafka", "amqp", "mqtt", "native", "admin"}};
}

void serve(const Arguments& arguments, Api&) {
  const Status served = host::serve(sources_of(arguments), arguments.text("--ready-file"));
  if (!served) throw Failure(Exit::failed, served.error().message);
}

void list_plugins(const Arguments& arguments, Api&) {
  const Result<host::PluginSurvey> survey = host::survey_plugins(sources_of(arguments));
  if (!survey) throw Failure(Exit::failed, survey.error().message);
  print(arguments.has("--json") ? plugins_as_json(*survey) : plugins_as_table(*survey));
  if (!all_handlers_load(*survey)) throw Failure(Exit::failed, "");
}

Json as_json(const host::ConfigurationCheck& check) {
  std::vector<Json> listeners;
  listeners.reserve(check.listeners.size());
  for (const host::CheckedListener& each : check.listeners) {
    listeners.push_back(Json::object({{"name", each.name}, {"address", each.address}, {"tls", each.tls}}));
  }
  const auto array = [](const std::vector<std::string>& texts) { return Json::array({texts.begin(), texts.end()}); };
  return Json::object({{"valid", check.errors.empty()},
                       {"errors", array(check.errors)},
                       {"warnings", array(check.warnings)},
                       {"listeners", Json::array(listeners)},
                       {"changed", array(check.changed_keys)}});
}

void check_configuration(const Arguments& arguments, Api&) {
  arguments.allow_one_of({"FILE", "--config"});
  host::SettingSources sources = sources_of(arguments);
  if (arguments.has("FILE")) sources.config_file = arguments.text("FILE");
  const host::ConfigurationCheck check = host::check_configuration(sources);
  if (!printed_json(arguments, as_json(check))) {
    Table listeners({"LISTENER", "ADDRESS", "TLS"});
    for (const host::CheckedListener& each : check.listeners)
      listeners.add({each.name, each.address, yes_or_no(each.tls)});
    if (!listeners.empty()) print(listeners.text() + '\n');
    if (!check.changed_keys.empty()) say("Not at their default: " + join(check.changed_keys, ", "));
    for (const std::string& warning : check.warnings) say("warning: " + warning);
    for (const std::string& error : check.errors) say("error: " + error);
    say(check.errors.empty() ? "The settings are valid." : "The broker would not start.");
  }
  if (!check.errors.empty()) throw Failure(Exit::problems, "");
}

}  // namespace

Command serve_command() {
  return {"serve",
          "Run the broker until SIGTERM or SIGINT",
          {kConfig,
           kSet,
           kDataDirectory,
           {"--ready-file", "FILE", "Gets the listeners' addresses, as JSON, once all accept", Count::optional,
            Names::files}},
          "Every setting is listed in docs/configuration.md.",
          {"braid serve", "braid serve --data-dir /var/lib/braid --config /etc/braid/braid.toml",
           R"(braid serve --set 'handlers=["kafka","mqtt"]' --set kafka.listen=127.0.0.1:0 --ready-file ready.json)"},
          serve,
          false};
}

Command plugins_command() {
  return {"plugins",
          "List the plugins that are found, and why any cannot be used",
          {kConfig, kSet, kJson},
          "Of the settings, only handlers and plugin_dirs count. Every plugin that is found is loaded.\n"
          "The exit status is 1 if one that is in handlers is missing or refused.",
          {"braid plugins", "braid plugins --set plugin_dirs=/opt/braid/plugins --json"},
          list_plugins,
          false};
}

Subject config_commands() {
  return {"config",
          "Check settings without starting a broker",
          {{"config check",
            "Read the settings, plugins and TLS files as serve would",
            {{"FILE", "", "The same as --config FILE", Count::optional, Names::files},
             kConfig,
             kSet,
             kDataDirectory,
             kJson},
            "It opens no port and touches no data, so it is safe beside a running broker.\n"
            "The exit status is 7 if the broker would not start.",
            {"braid config check braid.toml", "braid config check --set storage.segment_size=128MiB --json"},
            check_configuration,
            false}}};
}

}  // namespace braid::cli
