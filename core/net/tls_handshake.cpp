#include "net/tls_handshake.h"

#include <utility>

#include "braid/text.h"

namespace braid::net {

TlsHandshake::TlsHandshake(Loop& loop, std::unique_ptr<Stream> stream, const Service& service, Finished on_finished)
    : service_(service),
      stream_(std::make_unique<TlsStream>(loop, std::move(stream), *service.tls())),
      on_finished_(std::move(on_finished)),
      deadline_(loop.make_timer([this] {
        refuse(concat("it did not complete a TLS handshake within ", service_.limits.tls_timeout.count(), " ms"));
      })) {
  deadline_->arm(service.limits.tls_timeout);
  stream_->when_readable([this] { advance(); });
}

void TlsHandshake::advance() {
  using enum TlsStream::Progress::State;
  const auto [state, fault] = stream_->shake_hands();
  if (state == waiting) return stream_->when_readable([this] { advance(); });
  if (state == failed) return refuse(fault);
  std::exchange(on_finished_, {})(std::move(stream_));
}

void TlsHandshake::refuse(std::string_view reason) {
  if (!reason.empty()) log_fault(service_, stream_->peer(), reason);
  std::exchange(on_finished_, {})(nullptr);
}

}  // namespace braid::net
