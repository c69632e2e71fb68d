#include "net/tls_stream.h"

#include <openssl/err.h>
#include <openssl/ssl.h>

#include <array>
#include <new>
#include <utility>

#include "braid/text.h"

namespace braid::net {
namespace {

using Record = std::array<char, SSL3_RT_MAX_PLAIN_LENGTH>;

// A record's worth of what follows the first `skip` bytes. It is joined in `scratch` unless one piece has it all.
std::string_view next_record(std::span<const std::string_view> pieces, std::size_t skip, Record& scratch) {
  while (!pieces.empty() && skip >= pieces.front().size()) {
    skip -= pieces.front().size();
    pieces = pieces.subspan(1);
  }
  if (pieces.empty()) return {};
  const std::string_view first = pieces.front().substr(skip, scratch.size());
  if (pieces.size() == 1 || first.size() == scratch.size()) return first;
  std::size_t size = first.copy(scratch.data(), scratch.size());
  for (const std::string_view piece : pieces.subspan(1))
    size += piece.copy(scratch.data() + size, scratch.size() - size);
  return {scratch.data(), size};
}

std::string explain_failed_handshake(const SSL* session) {
  if (const long verdict = SSL_get_verify_result(session); verdict != X509_V_OK) {
    ERR_clear_error();
    return concat("its certificate is refused: ", X509_verify_cert_error_string(verdict));
  }
  std::string_view hint;
  switch (ERR_GET_REASON(ERR_peek_last_error())) {
    case SSL_R_UNSUPPORTED_PROTOCOL:
    case SSL_R_VERSION_TOO_LOW:
      hint = "; the client must speak TLS 1.2 or 1.3";
      break;
    case SSL_R_PEER_DID_NOT_RETURN_A_CERTIFICATE:
      hint = "; give the client one, or set the listener's tls.client_auth to \"optional\"";
      break;
    case SSL_R_TLSV1_ALERT_UNKNOWN_CA:
    case SSL_R_SSLV3_ALERT_BAD_CERTIFICATE:
    case SSL_R_SSLV3_ALERT_CERTIFICATE_UNKNOWN:
    case SSL_R_SSLV3_ALERT_CERTIFICATE_EXPIRED:
      hint = "; the client does not trust this listener's certificate";
      break;
    default:
      break;
  }
  return concat("its TLS handshake failed: ", take_tls_error(), hint);
}

}  // namespace

bool starts_like_tls(std::string_view bytes) {
  return bytes.size() > SSL3_RT_HEADER_LENGTH && bytes[0] == SSL3_RT_HANDSHAKE && bytes[1] == SSL3_VERSION_MAJOR &&
         bytes[SSL3_RT_HEADER_LENGTH] == SSL3_MT_CLIENT_HELLO;
}

TlsStream::TlsStream(Loop& loop, std::unique_ptr<Stream> inner, const TlsContext& context)
    : loop_(loop), inner_(std::move(inner)), session_(context.new_session()), name_field_(context.name_field()) {
  BIO* link = BIO_new(link_method());
  if (link == nullptr) throw std::bad_alloc();
  BIO_set_data(link, this);
  BIO_set_init(link, 1);
  SSL_set_bio(session_.get(), link, link);
}

// OpenSSL reads and writes the inner stream directly, so no ciphertext waits here.
const BIO_METHOD* TlsStream::link_method() {
  static const BIO_METHOD* const method = [] {
    BIO_METHOD* made = BIO_meth_new(BIO_get_new_index() | BIO_TYPE_SOURCE_SINK, "stream");
    BIO_meth_set_read(made, [](BIO* link, char* into, int size) {
      return static_cast<TlsStream*>(BIO_get_data(link))->read_link(link, {into, static_cast<std::size_t>(size)});
    });
    BIO_meth_set_write(made, [](BIO* link, const char* bytes, int size) {
      return static_cast<TlsStream*>(BIO_get_data(link))->write_link(link, {bytes, static_cast<std::size_t>(size)});
    });
    BIO_meth_set_ctrl(made, [](BIO* link, int command, long, void*) -> long {
      const auto* stream = static_cast<const TlsStream*>(BIO_get_data(link));
      return command == BIO_CTRL_FLUSH || (command == BIO_CTRL_EOF && stream->link_input_ended_) ? 1 : 0;
    });
    return made;
  }();
  return method;
}

int TlsStream::read_link(BIO* link, std::span<char> into) {
  BIO_clear_retry_flags(link);
  const Transfer got = inner_->read(into);
  if (got.bytes > 0) {
    if (!std::exchange(heard_, true)) plaintext_ = into.front() != SSL3_RT_HANDSHAKE;
    return static_cast<int>(got.bytes);
  }
  link_input_ended_ = got.ended;
  if (got.ended) return 0;
  BIO_set_retry_read(link);
  return -1;
}

// A broken link swallows its output. Told of it, OpenSSL might refuse to read what the peer sent before.
int TlsStream::write_link(BIO* link, std::string_view bytes) {
  BIO_clear_retry_flags(link);
  const Transfer written = inner_->write({&bytes, 1});
  output_ended_ = output_ended_ || written.ended;
  if (written.ended) return static_cast<int>(bytes.size());
  if (written.bytes > 0) return static_cast<int>(written.bytes);
  BIO_set_retry_write(link);
  return -1;
}

bool TlsStream::must_wait(int error) {
  need_ = Need::nothing;
  if (error == SSL_ERROR_WANT_READ) need_ = Need::input;
  if (error == SSL_ERROR_WANT_WRITE) need_ = Need::room;
  return need_ != Need::nothing;
}

TlsStream::Progress TlsStream::shake_hands() {
  using enum Progress::State;
  ERR_clear_error();
  const int error = SSL_get_error(session_.get(), SSL_do_handshake(session_.get()));
  if (plaintext_) return {failed, "it sent plaintext, but this listener takes only TLS; turn TLS on in the client"};
  if (must_wait(error)) return {waiting};
  if (error == SSL_ERROR_NONE) return {done};
  // Connecting and leaving is how the plainest health checks work.
  if (!heard_) return {failed};
  if (!link_input_ended_) return {failed, explain_failed_handshake(session_.get())};
  return {failed, "it hung up during the TLS handshake; it may not trust this listener's certificate"};
}

std::string TlsStream::certified_name() const {
  const X509* certificate = SSL_get0_peer_certificate(session_.get());
  if (certificate == nullptr || SSL_get_verify_result(session_.get()) != X509_V_OK) return {};
  return name_in(*certificate, name_field_);
}

Transfer TlsStream::read(std::span<char> into) {
  if (finishing_) return inner_->read(into);
  ERR_clear_error();
  need_ = Need::nothing;
  Transfer total;
  while (total.bytes < into.size()) {
    std::size_t got = 0;
    if (SSL_read_ex(session_.get(), into.data() + total.bytes, into.size() - total.bytes, &got) == 1) {
      total.bytes += got;
      continue;
    }
    const int error = SSL_get_error(session_.get(), 0);
    total.ended = !must_wait(error);
    if (error == SSL_ERROR_SSL) {
      fault_ = concat("its TLS session failed: ", take_tls_error());
      total.fault = fault_;
      output_ended_ = true;
    }
    break;
  }
  return total;
}

// A record counts as taken only when all of it has left. Until then OpenSSL expects to be offered the same bytes again.
Transfer TlsStream::write(std::span<const std::string_view> pieces) {
  ERR_clear_error();
  Record scratch;
  std::size_t total = 0;
  while (!output_ended_) {
    const std::string_view record = next_record(pieces, total, scratch);
    if (record.empty()) break;
    std::size_t taken = 0;
    if (SSL_write_ex(session_.get(), record.data(), record.size(), &taken) != 1) {
      if (SSL_get_error(session_.get(), 0) == SSL_ERROR_WANT_WRITE) break;
      output_ended_ = true;
    }
    total += taken;
  }
  return {.bytes = total, .ended = output_ended_};
}

void TlsStream::finish_writing(Ending /*ending*/) {
  finishing_ = true;
  send_close_notify();
}

void TlsStream::send_close_notify() {
  ERR_clear_error();
  const int outcome = output_ended_ ? 0 : SSL_shutdown(session_.get());
  if (outcome < 0 && SSL_get_error(session_.get(), outcome) == SSL_ERROR_WANT_WRITE) {
    return inner_->when_writable([this] { send_close_notify(); });
  }
  inner_->finish_writing(Ending::orderly);
}

void TlsStream::when_readable(Task task) {
  if (finishing_ || need_ == Need::input) return inner_->when_readable(std::move(task));
  if (need_ == Need::room) return inner_->when_writable(std::move(task));
  loop_.post(lifetime_.guard(std::move(task)));  // OpenSSL may have read ahead.
}

}  // namespace braid::net
