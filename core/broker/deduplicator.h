#pragma once
#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "braid/producer.h"
#include "braid/reader.h"
#include "log/durable_map.h"

namespace braid::broker {

// The producer of the tokens that stand for the ids which clients give their messages. Nobody spends those, so only the
// latest are remembered.
inline constexpr std::string_view kMessageIds{"\0ids", 4};
inline constexpr std::size_t kRememberedMessageIds = 20'000;

// Tells a partition's new batches from repeats, for every kind of Mark.
class Deduplicator {
 public:
  struct Verdict {
    bool repeat = false;               // Store nothing.
    OffsetRange first_copy;            // Of a repeat, if known.
    std::vector<bool> record_repeats;  // Not empty if only some records are repeats.
  };
  // Stored values by key; an unset value is to be erased.
  using Changes = std::vector<std::pair<std::string, std::optional<std::string>>>;

  // Judges a batch that would get `offsets`, and remembers it unless it is refused or a repeat.
  // With `starts_at_zero`, an unknown producer's consecutive mark may not start anywhere else.
  Result<Verdict> admit(std::string_view handler, const Mark& mark, OffsetRange offsets, Timestamp now,
                        bool starts_at_zero);
  // Remembers a batch that is already stored.
  void restore(std::string_view handler, const Mark& mark, OffsetRange offsets, Timestamp time);
  std::int64_t last_sequence(std::string_view handler, std::string_view producer) const;
  std::vector<WriterStatus> consecutive_writers(std::string_view handler) const;

  // Forgets producers and tokens that have not been used for `lifetime_ms`.
  void expire(Timestamp now, Timestamp lifetime_ms);

  bool changed() const { return !changed_.empty(); }
  Changes take_changes();
  // False if a value cannot be read.
  bool load(const log::DurableMap& map);

 private:
  struct SequencedBatch {
    std::int64_t first_sequence;
    std::int64_t last_sequence;
    OffsetRange offsets;
  };
  struct TokenUse {
    std::uint64_t generation;
    Timestamp time;
  };
  struct Writer {
    Timestamp last_seen = 0;
    std::int32_t epoch = 0;
    std::vector<SequencedBatch> batches;  // Oldest first.
    std::unordered_map<std::uint64_t, TokenUse> tokens;
  };

  Writer& touch(const std::string& key, Timestamp time);
  static Result<Verdict> judge_consecutive(const Writer& writer, const Mark& mark);
  static void note_batch(Writer& writer, const Mark& mark, OffsetRange offsets);
  static Verdict note_tokens(Writer& writer, const Mark& mark, Timestamp time);
  static void forget_oldest_ids(Writer& writer);
  static std::string encode(const Writer& writer);

  std::map<std::string, Writer> writers_;
  std::set<std::string> changed_;
  std::optional<Timestamp> oldest_use_;  // No later than any use remembered.
};

}  // namespace braid::broker
