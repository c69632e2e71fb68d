#pragma once
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "braid/client.h"
#include "braid/loop.h"

namespace braid {
struct ConnectionReport;
}

namespace braid::broker {

class ClientCore;

// How many connections each namespace has. Any shard may call it.
class Seats {
 public:
  // A negative limit is none.
  bool take(const std::string& space, std::int64_t limit);
  void give_back(const std::string& space);

 private:
  std::mutex mutex_;
  std::map<std::string, std::int64_t> taken_;
};

// A client that has a transport, for as long as it is open: what operators see of it, and what it counts against.
class Presence {
 public:
  explicit Presence(ClientCore& client);
  Presence(const Presence&) = delete;
  ~Presence();

  // As in Client.
  Status admit(Admission admission);
  void renew(Timestamp expires_at);
  Status take_seat(const std::string& space);

  const ClientCore& client() const { return client_; }
  // Whether its user is gone, or it never logged in and now must.
  bool is_stranger() const;
  ConnectionReport report() const;
  // In a later turn.
  void evict(Error reason);

  std::int64_t records_in = 0;
  std::int64_t records_out = 0;

 private:
  void arm(Duration delay);
  void on_timer();

  ClientCore& client_;
  std::uint64_t id_;
  Timestamp since_;
  bool logged_in_;  // While the broker was open, it only claimed its name.
  Timestamp expires_at_ = 0;
  Admission admission_;
  std::vector<std::string> seats_;
  std::unique_ptr<Error> eviction_;
  std::unique_ptr<Timer> timer_;
};

// Those of one shard, by id.
class Presences {
 public:
  const std::map<std::uint64_t, Presence*>& all() const { return by_id_; }
  void evict_strangers() const;
  void evict_deleted(std::string_view user) const;

 private:
  friend class Presence;

  std::map<std::uint64_t, Presence*> by_id_;
  std::map<std::pair<std::string_view, std::uint64_t>, Presence*> by_user_;
};

}  // namespace braid::broker
