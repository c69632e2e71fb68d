#pragma once
#include <cstddef>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <tuple>

#include "braid/callback.h"
#include "braid/loop.h"
#include "native/websocket/message_id.h"

namespace braid::native::websocket {

// The messages that a client was sent and has not acknowledged, and when each is to be delivered again.
class HeldMessages {
 public:
  // `on_due` gets each message whose time has come, which is then no longer held.
  HeldMessages(Loop& loop, Callback<void(PartitionIndex, Offset)> on_due);

  std::size_t size() const { return held_.size(); }
  // Those that the client has not answered at all.
  std::size_t unanswered() const { return unanswered_; }

  // A timeout of 0 is none.
  void add(PartitionIndex partition, const MessageId& id, Offset offset, Duration timeout);
  std::optional<Offset> take(PartitionIndex partition, const MessageId& id);
  // Forgets the messages of an entry that lie at `offsets`.
  void forget(PartitionIndex partition, EntryId entry, OffsetRange offsets);
  // Does nothing unless the message is unanswered.
  void put_off(PartitionIndex partition, const MessageId& id, Duration delay);
  void clear();

 private:
  using Key = std::tuple<PartitionIndex, EntryId, std::int32_t>;
  struct Held {
    Offset offset = 0;
    std::optional<Duration> due;
    bool answered = false;
  };
  using Place = std::map<Key, Held>::iterator;

  void schedule(Place place, Duration delay);
  Place erase(Place place);
  void expire();

  Loop& loop_;
  Callback<void(PartitionIndex, Offset)> on_due_;
  std::map<Key, Held> held_;
  std::set<std::pair<Duration, Key>> by_time_;
  std::size_t unanswered_ = 0;
  std::unique_ptr<Timer> timer_;
};

}  // namespace braid::native::websocket
