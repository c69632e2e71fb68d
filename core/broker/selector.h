#pragma once
#include <cstdint>
#include <list>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "braid/consumer.h"
#include "braid/formats.h"
#include "broker/backlog_index.h"
#include "broker/delay_queue.h"

namespace braid::broker {

class Partition;
struct SubscriptionState;

// Decides what a subscription does next with its ready records: which go to a consumer, which wait, and
// which it gives up. A record that its rules say nothing about is never decoded.
class Selector {
 public:
  enum class Demand : std::uint8_t {
    none,      // Nobody can receive, so only what lapses by itself is of interest.
    waiting,   // Somebody can.
    just_now,  // And was already waiting when the newest entry came, which therefore has not expired.
  };

  struct Choice {
    enum class Kind : std::uint8_t {
      nothing,
      read,     // The entry at offsets.begin is needed.
      deliver,  // Those of `offsets` that are ready may go.
      give_up,  // `offsets` are ready, and end for `cause`.
      skip,     // `absent` hold no record.
      again,
    };

    Kind kind = Kind::nothing;
    OffsetRange offsets;
    EntryPtr entry;
    RecordsPtr records;  // If it had to be decoded.
    Discard cause = Discard::none;
    std::vector<OffsetRange> absent;
  };

  // When the next record is read although nobody can receive it, to see whether it lapses.
  enum class Watch : std::uint8_t { never, under_policy_ttl, always };

  Selector(Partition& partition, SubscriptionState& state, Watch watch)
      : partition_(partition), state_(state), watch_(watch) {}

  // `fetched` are entries that the cache may have been too small for.
  Choice choose(Demand demand, std::span<const EntryPtr> fetched);
  // Extends a choice to deliver as far into its entry as the records share one fate.
  void lengthen(Choice& choice, Demand demand) const;
  // When choose() will next have something to do by itself, or kNever.
  Timestamp next_wake() const;

  // The offsets that may be delivered.
  OffsetRange visible() const;
  // Where they end, less what the consumers' view hides at that end.
  Offset deliverable_end() const;
  bool holds_back_delayed() const;
  // The time to live that the topic gives its records here; 0 for none.
  std::int64_t policy_ttl_ms() const;
  std::int64_t ready_count() const;
  std::int64_t delayed_count() const { return delayed_ ? delayed_->offsets().size() : 0; }

  // How many of these may be appended behind those under way, and then that they were.
  std::size_t room_for(std::span<const Record> records) const;
  void expect(std::span<const Record> records);

  // Call these before the change. `offsets` of the first two are from the choice, or held.
  void on_taken(const Choice& choice, OffsetRange offsets);
  void on_released(OffsetRange offsets);
  void on_acknowledged(OffsetRange offsets);
  // Makes delayed records ready again, and forgets all that it had read.
  void reset();
  void forget_index() { index_.reset(); }
  // Frees the entry that it decoded last.
  void put_down() { decoded_.reset(); }

 private:
  struct Expected {
    OffsetRange offsets;
    std::int64_t bytes;
  };

  bool needs_index() const;
  bool index_looks_into(const Entry& entry) const;
  bool shows_uncommitted() const;
  EntryPtr find_entry(Offset offset, std::span<const EntryPtr> fetched) const;
  std::optional<Choice> find_absent(const EntryPtr& entry);
  std::optional<Choice> find_hidden(OffsetRange window) const;
  std::optional<Choice> extend_index(std::span<const EntryPtr> fetched);
  Choice judge(Choice choice, std::optional<std::uint8_t> level, Demand demand);
  Timestamp deadline_of(const Entry& entry, const Record* record) const;
  bool has_expired(const Entry& entry, const Record* record, Demand demand, Timestamp now) const;
  bool is_early(const Record& record, Timestamp now) const;
  Offset run_end(const Choice& choice, Demand demand, Timestamp now, bool expired, std::int64_t most) const;
  bool overflows() const;
  Choice shed(Choice choice) const;

  Partition& partition_;
  SubscriptionState& state_;
  std::unique_ptr<BacklogIndex> index_;
  std::unique_ptr<DelayQueue> delayed_;
  std::list<Expected> expected_;       // Appends that the index has not taken in.
  std::weak_ptr<const Entry> sifted_;  // The last that find_absent() had to decode.
  RecordsPtr decoded_;                 // Or an entry that goes a record at a time would be decoded for each.
  // The record that would be delivered next, and when it expires.
  Offset head_ = -1;
  Timestamp head_deadline_ = kNever;
  Watch watch_;
};

}  // namespace braid::broker
