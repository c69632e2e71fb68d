#include "host/check.h"

#include <algorithm>
#include <chrono>
#include <filesystem>

#include "braid/text.h"
#include "host/plan.h"
#include "net/endpoint.h"
#include "sdk/secrets.h"

namespace braid::host {
namespace {

namespace fs = std::filesystem;
using Texts = std::vector<std::string>;

constexpr std::chrono::days kExpiryNotice{14};

bool covers(const std::string& host, const std::string& other) {
  return host == other || host == "::" || (host == "0.0.0.0" && other.find(':') == std::string::npos);
}

void check_ports(const Plan& plan, Texts& errors) {
  for (auto later = plan.listeners.begin(); later != plan.listeners.end(); ++later) {
    const Endpoint& address = later->address;
    const auto earlier = std::find_if(plan.listeners.begin(), later, [&address](const ListenerPlan& each) {
      return address.port != 0 && each.address.port == address.port &&
             (covers(each.address.host, address.host) || covers(address.host, each.address.host));
    });
    if (earlier == later) continue;
    errors.push_back(
        concat(earlier->setting, " and ", later->setting, " both take port ", address.port, "; change one"));
  }
}

void check_paths(const Plan& plan, Texts& errors) {
  std::error_code ignored;
  if (fs::exists(plan.data_directory, ignored) && !fs::is_directory(plan.data_directory, ignored)) {
    errors.push_back(concat("data_dir ", quote(plan.data_directory), " is not a directory"));
  }
  if (plan.audit.path.empty()) return;
  const fs::path directory = (fs::absolute(plan.audit.path, ignored).parent_path() / "").lexically_normal();
  const fs::path data = (fs::absolute(plan.data_directory, ignored) / "").lexically_normal();
  const bool made_at_start = data.string().starts_with(directory.string());
  if (fs::is_directory(plan.audit.path, ignored) || (!made_at_start && !fs::is_directory(directory, ignored))) {
    errors.push_back(concat("audit.path ", quote(plan.audit.path), " is not a file in a directory that exists"));
  }
}

void warn_of_listener(const Plan& plan, const ListenerPlan& listener, Texts& warnings) {
  if (plan.needs_stored_users(listener)) {
    warnings.push_back(concat(listener.name, " listens off loopback, so the broker starts only if ",
                              quote(plan.data_directory), " holds a user"));
  }
  if (!listener.on_loopback && !listener.tls) {
    warnings.push_back(concat(listener.name,
                              " listens off loopback without TLS, so passwords and messages can be read "
                              "on the network; set ",
                              listener.tls_settings.section, ".tls.certificate"));
  }
  if (!listener.tls) return;
  const Duration left = Duration(listener.tls->context()->expires_at()) -
                        std::chrono::duration_cast<Duration>(std::chrono::system_clock::now().time_since_epoch());
  if (left > Duration::zero() && left < kExpiryNotice) {
    warnings.push_back(concat("the certificate of ", listener.name, " expires in ",
                              std::chrono::ceil<std::chrono::hours>(left).count(), " h"));
  }
}

ConfigurationCheck examine(const SettingSources& sources) {
  Configuration configuration;
  if (const Status loaded = load_settings(configuration, sources); !loaded) return {.errors = {loaded.error().message}};
  const Result<Plan> plan = make_plan(configuration, sources.shipped_handlers, within_cgroups(machine_resources()));
  if (!plan) return {.errors = {plan.error().message}};

  ConfigurationCheck check{.warnings = plan->warnings, .changed_keys = configuration.changed_keys()};
  check_ports(*plan, check.errors);
  check_paths(*plan, check.errors);
  if (!plan->sync) check.warnings.emplace_back("storage.sync=false: a power cut can lose acknowledged messages");
  if (plan->allow_anonymous && !plan->has_superuser &&
      !std::ranges::all_of(plan->listeners, &ListenerPlan::on_loopback)) {
    check.warnings.emplace_back(
        "allow_anonymous=true: until the broker has a user, anyone who can reach it has full access");
  }
  for (const ListenerPlan& listener : plan->listeners) {
    warn_of_listener(*plan, listener, check.warnings);
    check.listeners.push_back(
        {listener.name, conceal_secrets(net::format_endpoint(listener.address)), listener.tls != nullptr});
  }
  return check;
}

}  // namespace

ConfigurationCheck check_configuration(const SettingSources& sources) {
  ConfigurationCheck check = examine(sources);
  for (Texts* texts : {&check.errors, &check.warnings}) {
    for (std::string& text : *texts) {
      text = conceal_secrets(text);
      std::ranges::replace(text, '\n', ' ');
    }
  }
  return check;
}

}  // namespace braid::host
