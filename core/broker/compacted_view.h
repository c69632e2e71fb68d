#pragma once
#include <cstdint>
#include <memory>

#include "braid/entry.h"
#include "braid/result.h"
#include "broker/cursor.h"

namespace braid::broker {

class Partition;

// A partition as compaction would leave it, for consumers that ask for that. It removes nothing: it is the set of
// offsets that a later record of their key had replaced or deleted when the view was last built.
class CompactedView {
 public:
  enum class State : std::uint8_t { never_built, building, built };

  explicit CompactedView(Partition& partition);
  ~CompactedView();

  const OffsetSet& hidden() const { return hidden_.unacknowledged(); }
  State state() const { return state_; }

  // Starts to build it anew, up to the stable offset. Once the partition has committed, a crash only delays that.
  void build();
  // Takes up a build that a crash, a move or a failed read cut short.
  void maintain();
  // False if it cannot be read.
  bool load();

 private:
  struct Pass;

  void enter(State state);
  void read_on();
  void take_in(const EntryPtr& entry);
  void finish();

  Partition& partition_;
  Cursor hidden_;
  State state_ = State::never_built;
  std::unique_ptr<Pass> pass_;
};

}  // namespace braid::broker
