#include "net/shard.h"

#include <algorithm>

#include "braid/logging.h"
#include "net/proxy_handshake.h"
#include "net/tls_handshake.h"

namespace braid::net {
namespace {

constexpr Duration kWarningInterval = std::chrono::seconds(30);

}  // namespace

Shard::~Shard() {
  loop_.stop();
  strangers_.clear();
  trusted_.clear();
}

template <typename Kind>
void Shard::shake_hands(Place peer, std::unique_ptr<Stream> stream, Step next) {
  peer->handshake = std::make_unique<Kind>(loop_, std::move(stream), peer->service,
                                           [this, peer, next](std::unique_ptr<Stream> ready) {
                                             if (!ready) return remove(peer);
                                             peer->handshake.reset();
                                             (this->*next)(peer, std::move(ready));
                                           });
}

void Shard::serve(std::unique_ptr<Stream> stream, const Service& service) {
  const bool stranger = service.secured && service.secured(index_);
  if (stranger && !make_room_for_stranger()) return;
  std::list<Peer>& peers = stranger ? strangers_ : trusted_;
  const auto peer = peers.insert(peers.end(), {.service = service, .since = loop_.uptime(), .stranger = stranger});
  after_change();
  if (!service.proxy_protocol) return secure(peer, std::move(stream));
  shake_hands<ProxyHandshake>(peer, std::move(stream), &Shard::secure);
}

// Idle sockets cannot lock others out, and a crowd that arrives at once does not push out logins under way.
bool Shard::make_room_for_stranger() {
  if (strangers_.size() < limits_.max_strangers) return true;
  ++turned_away_;
  if (loop_.uptime() >= quiet_until_) {
    quiet_until_ = loop_.uptime() + kWarningInterval;
    write_log(LogLevel::warning,
              "too many connections have not logged in, so some are closed; if they are real clients, raise "
              "auth.max_pending_logins");
  }
  if (loop_.uptime() - strangers_.front().since < limits_.stranger_grace) return false;
  remove(strangers_.begin());
  return true;
}

void Shard::secure(Place peer, std::unique_ptr<Stream> stream) {
  if (!peer->service.tls) return open_transport(peer, std::move(stream));
  shake_hands<TlsHandshake>(peer, std::move(stream), &Shard::open_transport);
}

void Shard::open_transport(Place peer, std::unique_ptr<Stream> stream) {
  peer->transport = std::make_unique<StreamTransport>(loop_, buffers_, std::move(stream), peer->service,
                                                      [this, peer] { remove(peer); });
  peer->transport->open(index_, peer->stranger ? Task([this, peer] { trust(peer); }) : Task());
}

void Shard::trust(Place peer) {
  peer->stranger = false;
  trusted_.splice(trusted_.end(), strangers_, peer);
  after_change();
}

void Shard::remove(Place peer) {
  (peer->stranger ? strangers_ : trusted_).erase(peer);
  after_change();
}

void Shard::stop_input() {
  for (std::list<Peer>* peers : {&strangers_, &trusted_}) {
    peers->remove_if([](const Peer& peer) { return !peer.transport; });
    for (const Peer& peer : *peers) peer.transport->stop_input();
  }
  after_change();
}

bool Shard::has_busy_connections() const {
  const auto busy = [](const Peer& peer) { return peer.transport && peer.transport->busy(); };
  return std::ranges::any_of(strangers_, busy) || std::ranges::any_of(trusted_, busy);
}

void Shard::close_connections(Duration patience, Task done) {
  stop_input();
  on_closed_ = std::move(done);
  // A Connection's last words may move its peer to the other list.
  std::vector<StreamTransport*> transports;
  for (const std::list<Peer>* peers : {&strangers_, &trusted_}) {
    for (const Peer& peer : *peers) transports.push_back(peer.transport.get());
  }
  for (StreamTransport* transport : transports) transport->close_for_stop();
  patience_ = loop_.make_timer([this] { drop_connections(); });
  patience_->arm(patience);
  after_change();
}

void Shard::drop_connections() {
  strangers_.clear();
  trusted_.clear();
  after_change();
}

void Shard::after_change() {
  stranger_count_ = static_cast<std::int64_t>(strangers_.size());
  if (!on_closed_ || !strangers_.empty() || !trusted_.empty()) return;
  patience_.reset();
  loop_.post(std::exchange(on_closed_, {}));
}

}  // namespace braid::net
