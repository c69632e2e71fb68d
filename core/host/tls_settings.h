#pragma once
#include <string>

#include "braid/plugin.h"
#include "net/certified_name.h"

namespace braid::host {

// Each of the four sources is the path of a PEM file, or else PEM text.
struct TlsSettings {
  std::string section;      // Such as "kafka.listeners.outside".
  std::string certificate;  // Empty if the listener has no TLS.
  std::string key;          // Empty if it is beside the certificate.
  std::string client_ca;    // Empty if clients are not asked for a certificate.
  std::string client_crl;
  bool client_required = true;
  net::NameField client_name = net::NameField::common_name;
};

TlsSettings read_tls_settings(Settings& settings, std::string section);

}  // namespace braid::host
