#include "host/listener_tls.h"

#include <filesystem>
#include <utility>

#include "braid/logging.h"
#include "braid/text.h"
#include "host/setting_value.h"
#include "sdk/secrets.h"

namespace braid::host {
namespace {

Result<net::PemText> read_pem(std::string_view what, const std::string& value, const std::string& setting,
                              const net::PemText& earlier) {
  if (value.empty()) return net::PemText{};
  if (value.find("-----BEGIN ") != std::string::npos) return net::PemText{concat("the text of ", setting), value};
  // A pipe can be read only once.
  if (std::error_code ignored; !earlier.text.empty() && std::filesystem::is_other(value, ignored)) return earlier;
  std::string name = concat("the ", what, " file ", quote(value), " (", setting, ')');
  Result<std::string> text = read_small_file(value);
  if (text) return net::PemText{std::move(name), std::move(*text)};
  return Error{text.error().code, concat("cannot read ", name, ": ", text.error().message,
                                         "; check the path, and that the broker's user may read it")};
}

}  // namespace

Result<std::shared_ptr<ListenerTls>> ListenerTls::load(TlsSettings settings) {
  std::shared_ptr<ListenerTls> made(new ListenerTls(std::move(settings)));
  if (const Result<bool> loaded = made->refresh(); !loaded) return loaded.error();
  return made;
}

std::shared_ptr<const net::TlsContext> ListenerTls::context() const {
  const std::lock_guard lock(mutex_);
  return context_;
}

std::string ListenerTls::problem() const {
  const std::lock_guard lock(mutex_);
  return problem_;
}

Result<ListenerTls::Texts> ListenerTls::read() const {
  const std::string prefix = settings_.section + ".tls.";
  const auto certificates =
      read_pem("certificate", settings_.certificate, prefix + "certificate", in_use_.certificates);
  auto key = read_pem("key", settings_.key, prefix + "key", in_use_.key);
  const auto authorities = read_pem("authority", settings_.client_ca, prefix + "client_ca", in_use_.authorities);
  const auto revocations = read_pem("revocation", settings_.client_crl, prefix + "client_crl", in_use_.revocations);
  for (const Result<net::PemText>* each : {&certificates, &std::as_const(key), &authorities, &revocations}) {
    if (!*each) return each->error();
  }
  if (settings_.key.empty()) {
    *key = {concat(certificates->name, ", which stands in for the unset ", prefix, "key,"), certificates->text};
  }
  return Texts{*certificates, *key, *authorities, *revocations};
}

// Contents are compared, as times and inodes miss some of the ways in which files are replaced.
Result<bool> ListenerTls::refresh() {
  Result<Texts> texts = read();
  if (!texts) return texts.error();
  if (*texts == in_use_) return false;
  std::optional<net::ClientChecks> clients;
  if (!settings_.client_ca.empty()) {
    clients = {
        .authorities = texts->authorities, .required = settings_.client_required, .name_field = settings_.client_name};
    if (!settings_.client_crl.empty()) clients->revocations = texts->revocations;
  }
  const auto context = net::TlsContext::create(texts->certificates, texts->key, clients);
  if (!context) return context.error();
  in_use_ = std::move(*texts);
  const std::lock_guard lock(mutex_);
  context_ = *context;
  return true;
}

void ListenerTls::reload(const std::string& listener, bool asked) {
  const Result<bool> changed = refresh();
  const std::string problem = changed ? "" : conceal_secrets(changed.error().message);
  bool news = asked;
  {
    const std::lock_guard lock(mutex_);
    news |= std::exchange(problem_, problem) != problem;
  }
  if (changed && *changed) {
    write_log(LogLevel::info, listener + ": new connections use its changed TLS files");
    const std::shared_ptr<const net::TlsContext> latest = context();
    for (const std::string& warning : latest->warnings()) write_log(LogLevel::warning, warning);
  } else if (news && changed) {
    write_log(LogLevel::info, listener + ": its TLS files are those in use");
  } else if (news) {
    write_log(LogLevel::error, concat(listener, ": keeps its earlier TLS files in use: ", problem));
  }
}

}  // namespace braid::host
