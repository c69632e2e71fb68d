#pragma once
#include <memory>
#include <mutex>
#include <string>

#include "braid/result.h"
#include "host/tls_settings.h"
#include "net/tls_context.h"

namespace braid::host {

// A listener's TLS context, which follows its files. No error shows their content.
class ListenerTls {
 public:
  static Result<std::shared_ptr<ListenerTls>> load(TlsSettings settings);

  // Any thread may call these two.
  std::shared_ptr<const net::TlsContext> context() const;
  // Why the files as they were last read are not in use; empty if they are.
  std::string problem() const;

  // Reads the files again, and logs what came of a change. Call it from one thread. `asked` logs the outcome even if
  // nothing is new.
  void reload(const std::string& listener, bool asked);

 private:
  struct Texts {
    net::PemText certificates;
    net::PemText key;
    net::PemText authorities;
    net::PemText revocations;

    bool operator==(const Texts&) const = default;
  };

  explicit ListenerTls(TlsSettings settings) : settings_(std::move(settings)) {}
  Result<Texts> read() const;
  // Says whether the context has changed.
  Result<bool> refresh();

  TlsSettings settings_;
  Texts in_use_;
  mutable std::mutex mutex_;
  std::shared_ptr<const net::TlsContext> context_;
  std::string problem_;
};

}  // namespace braid::host
