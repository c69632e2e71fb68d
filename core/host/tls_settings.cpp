#include "host/tls_settings.h"

#include "braid/text.h"
#include "host/choice.h"

namespace braid::host {

TlsSettings read_tls_settings(Settings& settings, std::string section) {
  TlsSettings tls{.section = std::move(section),
                  .certificate = settings.text("tls.certificate", ""),
                  .key = settings.text("tls.key", ""),
                  .client_ca = settings.text("tls.client_ca", ""),
                  .client_crl = settings.text("tls.client_crl", "")};
  // "required" without an authority would promise a check that is not made, so the default is not spelt that way.
  const std::string client_auth = settings.text("tls.client_auth", "");
  tls.client_required = client_auth != "optional";
  if (tls.client_required && !client_auth.empty() && client_auth != "required") {
    settings.reject("tls.client_auth", "use required or optional");
  }
  tls.client_name =
      static_cast<net::NameField>(read_choice(settings, "tls.client_name", {"cn", "subject", "dns", "email", "uri"}));

  const auto needs = [&](bool given, std::string_view key, std::string_view missing, std::string_view what) {
    if (given) settings.reject(missing, concat(tls.section, '.', key, " is set, so name ", what, " PEM file too"));
  };
  if (tls.certificate.empty()) {
    needs(!tls.key.empty(), "tls.key", "tls.certificate", "its certificate's");
    needs(!tls.client_ca.empty(), "tls.client_ca", "tls.certificate", "the listener's own certificate's");
  }
  if (tls.client_ca.empty()) {
    needs(!client_auth.empty(), "tls.client_auth", "tls.client_ca", "the authority's");
    needs(!tls.client_crl.empty(), "tls.client_crl", "tls.client_ca", "the authority's");
  }
  return tls;
}

}  // namespace braid::host
