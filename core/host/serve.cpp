#include "host/serve.h"

#include <sys/resource.h>

#include <chrono>
#include <cstdlib>

#include "braid/logging.h"
#include "braid/text.h"
#include "host/configuration.h"
#include "host/plan.h"
#include "host/ready_file.h"
#include "host/server.h"
#include "host/signals.h"

namespace braid::host {
namespace {

using Clock = std::chrono::steady_clock;

constexpr Duration kCountInterval = std::chrono::seconds(5);

Duration time_until(Clock::time_point end) { return std::chrono::ceil<Duration>(end - Clock::now()); }

void raise_open_file_limit() {
  rlimit limit{};
  if (getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
}

void log_readiness(const Server& server, const Plan& plan) {
  if (!plan.sync) {
    write_log(LogLevel::error,
              "storage.sync=false: messages are ACKNOWLEDGED BEFORE THEY ARE ON DISK, and a power cut or a crash of "
              "the machine can lose them");
  }
  for (const std::string& warning : plan.warnings) write_log(LogLevel::warning, warning);
  for (const ListenerPlan& listener : plan.listeners) {
    write_log(LogLevel::info, concat(listener.name, " listens on ", server.addresses().at(listener.name),
                                     listener.tls ? " with TLS" : ""));
  }
  write_log(LogLevel::info, concat("ready, with shards=", plan.shards, ", memory.limit=", plan.memory_bytes >> 20,
                                   "MiB and data in ", quote(plan.data_directory)));
}

void reload_certificates(const Plan& plan, bool asked) {
  for (const ListenerPlan& listener : plan.listeners) {
    if (listener.tls) listener.tls->reload(listener.name, asked);
  }
}

void reload(const Plan& plan) {
  if (const Status opened = open_audit_log(plan.audit); !opened) write_log(LogLevel::error, opened.error().message);
  reload_certificates(plan, true);
  write_log(LogLevel::info, "reloaded; settings change only with a restart");
}

void run_until_signalled(Server& server, const Plan& plan, const Signals& signals) {
  Clock::time_point next_count = Clock::now();
  Clock::time_point next_check =
      plan.tls_check_interval > Duration::zero() ? Clock::now() + plan.tls_check_interval : Clock::time_point::max();
  for (;;) {
    const Signal signal = signals.wait(time_until(std::min(next_count, next_check)));
    if (signal == Signal::stop) return;
    if (signal == Signal::reload) reload(plan);
    if (Clock::now() >= next_check) {
      reload_certificates(plan, false);
      next_check = Clock::now() + plan.tls_check_interval;
    }
    if (Clock::now() >= next_count) {
      server.count_files();
      next_count = Clock::now() + kCountInterval;
    }
  }
}

void drain(Server& server, const Plan& plan, const Signals& signals) {
  bool patient = true;
  const auto wait = [&](Duration time) {
    if (signals.wait(time) == Signal::stop && std::exchange(patient, false)) {
      write_log(LogLevel::warning, "got a second signal, so no longer waiting for clients");
    }
    return patient;
  };
  server.announce_stop();
  write_log(LogLevel::info, "stopping");
  const Clock::time_point delay_ends = Clock::now() + plan.shutdown_delay;
  while (patient && Clock::now() < delay_ends) wait(time_until(delay_ends));
  server.drain(wait);
}

}  // namespace

Status serve(const SettingSources& sources, const std::string& ready_path) {
  const ReadyFile ready_file(ready_path);
  if (Status prepared = ready_file.prepare(); !prepared) return prepared;
  const Signals signals;
  raise_open_file_limit();

  Configuration configuration;
  if (Status loaded = load_settings(configuration, sources); !loaded) return loaded;
  const LogSettings log = read_log_settings(configuration.section(""));
  set_log_level(log.level);
  set_log_format(log.format);
  Result<Plan> plan = make_plan(configuration, sources.shipped_handlers, within_cgroups(machine_resources()));
  if (!plan) return plan.error();
  for (const std::string& key : configuration.changed_keys())
    write_log(LogLevel::debug, key + " is not at its default");

  // An orderly stop would wait for writes that can no longer end. Recovery treats this as a crash.
  const auto on_storage_failure = [&ready_file](const Error& error) {
    ready_file.remove();
    write_log(LogLevel::error, concat("stopping, because the storage failed: ", error.message));
    std::_Exit(EXIT_FAILURE);
  };
  Result<std::unique_ptr<Server>> server = Server::start(*plan, on_storage_failure);
  if (!server) return server.error();
  if (Status written = ready_file.write((*server)->addresses()); !written) return written;
  log_readiness(**server, *plan);

  run_until_signalled(**server, *plan, signals);
  ready_file.remove();
  drain(**server, *plan, signals);
  server->reset();
  write_log(LogLevel::info, "stopped");
  return {};
}

}  // namespace braid::host
