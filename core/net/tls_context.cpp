#include "net/tls_context.h"

#include <openssl/err.h>
#include <openssl/ssl.h>

#include <algorithm>
#include <ctime>
#include <new>
#include <string_view>
#include <vector>

#include "braid/text.h"
#include "net/pem.h"

namespace braid::net {
namespace {

Timestamp timestamp_of(const ASN1_TIME* time) {
  std::tm parts{};
  return time != nullptr && ASN1_TIME_to_tm(time, &parts) == 1 ? Timestamp{timegm(&parts)} * 1000 : 0;
}

bool has_passed(const ASN1_TIME* time) { return time != nullptr && X509_cmp_current_time(time) < 0; }

}  // namespace

void FreeTlsSession::operator()(ssl_st* session) const { SSL_free(session); }

TlsContext::TlsContext() : context_(SSL_CTX_new(TLS_server_method())) {
  if (context_ == nullptr) throw std::bad_alloc();
  SSL_CTX_set_min_proto_version(context_, TLS1_2_VERSION);
  SSL_CTX_set_cipher_list(context_, "ECDHE+AESGCM:ECDHE+CHACHA20");  // For TLS 1.2.
  // Every protocol has its own framing, so a missing close_notify hides no truncation.
  SSL_CTX_set_options(context_, SSL_OP_NO_RENEGOTIATION | SSL_OP_IGNORE_UNEXPECTED_EOF);
  SSL_CTX_set_mode(context_, SSL_MODE_RELEASE_BUFFERS | SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER | SSL_MODE_NO_AUTO_CHAIN);
  SSL_CTX_set_read_ahead(context_, 1);
  // Sessions resume by ticket, which costs the server no memory.
  SSL_CTX_set_session_cache_mode(context_, SSL_SESS_CACHE_OFF);
  SSL_CTX_set_num_tickets(context_, 1);
}

TlsContext::~TlsContext() { SSL_CTX_free(context_); }

Result<std::shared_ptr<const TlsContext>> TlsContext::create(const PemText& certificates, const PemText& key,
                                                             const std::optional<ClientChecks>& clients) {
  const Result<std::vector<Certificate>> chain = read_certificates(certificates);
  if (!chain) return chain.error();
  const Result<Key> secret = read_key(key);
  if (!secret) return secret.error();
  const auto own = std::ranges::find_if(
      *chain, [&secret](const Certificate& each) { return X509_check_private_key(each.get(), secret->get()) == 1; });
  ERR_clear_error();
  if (own == chain->end()) return bad(key, concat("does not match any certificate in ", certificates.name));

  const std::shared_ptr<TlsContext> made(new TlsContext);
  SSL_CTX* context = made->context_;
  bool usable =
      SSL_CTX_use_certificate(context, own->get()) == 1 && SSL_CTX_use_PrivateKey(context, secret->get()) == 1;
  for (const Certificate& each : *chain) {
    usable = usable && (X509_cmp(each.get(), own->get()) == 0 || SSL_CTX_add1_chain_cert(context, each.get()) == 1);
  }
  if (!usable) return bad(certificates, concat("is refused by OpenSSL: ", take_tls_error()));
  made->expires_at_ = timestamp_of(X509_get0_notAfter(own->get()));
  if (has_passed(X509_get0_notAfter(own->get()))) {
    made->warnings_.push_back(concat(certificates.name, " has expired, so clients will refuse it"));
  }
  if (const Status asked = clients ? made->check_clients(*clients) : Status(); !asked) return asked.error();
  return std::shared_ptr<const TlsContext>(made);
}

Status TlsContext::check_clients(const ClientChecks& clients) {
  const Result<std::vector<Certificate>> authorities = read_certificates(clients.authorities);
  if (!authorities) return authorities.error();
  X509_STORE* store = SSL_CTX_get_cert_store(context_);
  for (const Certificate& each : *authorities) {
    if (X509_STORE_add_cert(store, each.get()) != 1 || SSL_CTX_add_client_CA(context_, each.get()) != 1) {
      return bad(clients.authorities, concat("is refused by OpenSSL: ", take_tls_error()));
    }
  }
  if (std::ranges::all_of(*authorities,
                          [](const Certificate& each) { return has_passed(X509_get0_notAfter(each.get())); })) {
    warnings_.push_back(concat(clients.authorities.name, " has expired, so no client's certificate is accepted"));
  }
  // An intermediate authority can be trusted without its root, and so without the root's other children.
  X509_STORE_set_flags(store, X509_V_FLAG_PARTIAL_CHAIN);
  SSL_CTX_set_verify(context_, SSL_VERIFY_PEER | (clients.required ? SSL_VERIFY_FAIL_IF_NO_PEER_CERT : 0), nullptr);
  // A resumed session would skip the checks, and outlive its certificate.
  SSL_CTX_set_options(context_, SSL_OP_NO_TICKET);
  SSL_CTX_set_num_tickets(context_, 0);
  name_field_ = clients.name_field;
  return clients.revocations ? check_revocations(*clients.revocations) : Status();
}

Status TlsContext::check_revocations(const PemText& pem) {
  const Result<std::vector<RevocationList>> lists = read_revocation_lists(pem);
  if (!lists) return lists.error();
  X509_STORE* store = SSL_CTX_get_cert_store(context_);
  for (const RevocationList& each : *lists) {
    if (X509_STORE_add_crl(store, each.get()) != 1)
      return bad(pem, concat("is refused by OpenSSL: ", take_tls_error()));
    if (has_passed(X509_CRL_get0_nextUpdate(each.get()))) {
      warnings_.push_back(concat(pem.name, " has expired, so no certificate of its issuer is accepted"));
    }
  }
  X509_STORE_set_flags(store, X509_V_FLAG_CRL_CHECK);
  return {};
}

TlsSession TlsContext::new_session() const {
  TlsSession session(SSL_new(context_));
  if (!session) throw std::bad_alloc();
  SSL_set_accept_state(session.get());
  return session;
}

std::string take_tls_error() {
  const char* reason = ERR_reason_error_string(ERR_peek_last_error());
  ERR_clear_error();
  return reason != nullptr ? reason : "unknown error";
}

}  // namespace braid::net
