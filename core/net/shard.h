#pragma once
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <list>
#include <memory>

#include "net/buffers.h"
#include "net/event_loop.h"
#include "net/handshake.h"
#include "net/stream_transport.h"

namespace braid::net {

struct ShardLimits {
  std::size_t max_spare_bytes = SharedBuffers::kMaxSpareBytes;
  std::size_t max_strangers = 10'000;
  // At that limit, a newcomer takes the place of the oldest stranger if that has had this long. Else it is turned away.
  Duration stranger_grace = std::chrono::seconds(1);
};

// An event loop and the connections that live on it.
class Shard {
 public:
  explicit Shard(std::size_t index, ShardLimits limits = {})
      : index_(index), limits_(limits), buffers_(limits.max_spare_bytes) {}
  ~Shard();

  EventLoop& loop() { return loop_; }

  // Any thread may ask these two.
  std::int64_t strangers() const { return stranger_count_; }
  std::int64_t strangers_turned_away() const { return turned_away_; }

  // Call the rest on the loop. The service must outlive the shard's connections.
  void serve(std::unique_ptr<Stream> stream, const Service& service);
  // Ends the handshakes, and gives the connections no more input.
  void stop_input();
  bool has_busy_connections() const;
  // Closes every connection. `done` runs when all are gone; peers get `patience` to read their last bytes.
  void close_connections(Duration patience, Task done);
  // Ends that patience.
  void drop_connections();

 private:
  // It has a handshake or a transport.
  struct Peer {
    const Service& service;
    Duration since;
    bool stranger = false;
    std::unique_ptr<Handshake> handshake;
    std::unique_ptr<StreamTransport> transport;
  };
  using Place = std::list<Peer>::iterator;
  using Step = void (Shard::*)(Place, std::unique_ptr<Stream>);

  bool make_room_for_stranger();
  template <typename Kind>
  void shake_hands(Place peer, std::unique_ptr<Stream> stream, Step next);
  void secure(Place peer, std::unique_ptr<Stream> stream);
  void open_transport(Place peer, std::unique_ptr<Stream> stream);
  void trust(Place peer);
  void remove(Place peer);
  void after_change();

  std::size_t index_;
  ShardLimits limits_;
  EventLoop loop_;
  SharedBuffers buffers_;
  std::list<Peer> strangers_;  // Oldest first.
  std::list<Peer> trusted_;
  std::atomic<std::int64_t> stranger_count_ = 0;
  std::atomic<std::int64_t> turned_away_ = 0;
  Duration quiet_until_{0};
  std::unique_ptr<Timer> patience_;
  Task on_closed_;
};

}  // namespace braid::net
