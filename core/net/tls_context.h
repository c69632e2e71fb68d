#pragma once
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "braid/result.h"
#include "braid/types.h"
#include "net/certified_name.h"

struct ssl_ctx_st;
struct ssl_st;

namespace braid::net {

struct PemText {
  std::string name;  // What messages call it.
  std::string text;

  bool operator==(const PemText&) const = default;
};

// What is asked of clients' certificates.
struct ClientChecks {
  PemText authorities;
  std::optional<PemText> revocations;
  bool required = true;  // Else a client may show none, but not a bad one.
  NameField name_field = NameField::common_name;
};

struct FreeTlsSession {
  void operator()(ssl_st* session) const;
};
using TlsSession = std::unique_ptr<ssl_st, FreeTlsSession>;

// What a listener's TLS sessions have in common. It never changes, so any thread may use it, and a session may outlive
// it.
class TlsContext {
 public:
  // The two may be the same text. The certificate that fits the key is the server's, and the others are its chain.
  static Result<std::shared_ptr<const TlsContext>> create(const PemText& certificates, const PemText& key,
                                                          const std::optional<ClientChecks>& clients = std::nullopt);

  TlsContext(const TlsContext&) = delete;
  TlsContext& operator=(const TlsContext&) = delete;
  ~TlsContext();

  TlsSession new_session() const;
  NameField name_field() const { return name_field_; }
  // Of the server's own certificate.
  Timestamp expires_at() const { return expires_at_; }
  // What had expired when this was made.
  const std::vector<std::string>& warnings() const { return warnings_; }

 private:
  TlsContext();
  Status check_clients(const ClientChecks& clients);
  Status check_revocations(const PemText& pem);

  ssl_ctx_st* context_;
  NameField name_field_ = NameField::common_name;
  Timestamp expires_at_ = 0;
  std::vector<std::string> warnings_;
};

// Why the latest OpenSSL call on this thread failed. It is forgotten.
std::string take_tls_error();

}  // namespace braid::net
