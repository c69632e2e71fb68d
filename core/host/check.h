#pragma once
#include <string>
#include <vector>

#include "host/setting_sources.h"

namespace braid::host {

struct CheckedListener {
  std::string name;
  std::string address;
  bool tls = false;
};

// Each text is one line, and shows no secret.
struct ConfigurationCheck {
  std::vector<std::string> errors;  // If there is one, serve() would not start, and the rest may be empty.
  std::vector<std::string> warnings;
  std::vector<CheckedListener> listeners;
  std::vector<std::string> changed_keys;  // The settings that are not at their default.
};

// Loads the settings, plugins and TLS files as serve() does. It opens no port and no file of the data directory.
ConfigurationCheck check_configuration(const SettingSources& sources);

}  // namespace braid::host
