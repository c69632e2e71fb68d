#include "broker/deduplicator.h"

#include <algorithm>
#include <limits>

#include "broker/stored_form.h"

namespace braid::broker {
namespace {

constexpr std::string_view kKeyPrefix = "d";
constexpr std::size_t kRepeatableBatches = 5;
constexpr std::int64_t kHighestSequence = std::numeric_limits<std::int32_t>::max();
// Expiry walks every writer, so it waits until a tenth of the lifetime, or this much, has had time to fall due.
constexpr Timestamp kMostExpirySlackMs = 60'000;

std::string writer_key(std::string_view handler, Mark::Kind kind, std::string_view producer) {
  return concat(kKeyPrefix, key_part(handler), static_cast<char>(kind), producer);
}

Error out_of_sequence(const Mark& mark, std::int64_t expected) {
  return {Errc::out_of_sequence, concat("sequence ", mark.first_sequence, " came where ", expected, " was due")};
}

}  // namespace

Deduplicator::Writer& Deduplicator::touch(const std::string& key, Timestamp time) {
  changed_.insert(key);
  oldest_use_ = std::min(oldest_use_.value_or(time), time);
  Writer& writer = writers_[key];
  writer.last_seen = time;
  return writer;
}

Result<Deduplicator::Verdict> Deduplicator::judge_consecutive(const Writer& writer, const Mark& mark) {
  if (mark.epoch < writer.epoch) {
    return Error{Errc::fenced, concat("producer epoch ", mark.epoch, " is older than ", writer.epoch)};
  }
  std::int64_t expected = 0;
  if (mark.epoch == writer.epoch) {
    for (const SequencedBatch& batch : writer.batches) {
      if (batch.first_sequence == mark.first_sequence && batch.last_sequence == mark.last_sequence) {
        return Verdict{true, batch.offsets};
      }
    }
    const std::int64_t last = writer.batches.back().last_sequence;
    expected = last == kHighestSequence ? 0 : last + 1;
  }
  if (mark.first_sequence == expected) return Verdict{};
  return out_of_sequence(mark, expected);
}

void Deduplicator::note_batch(Writer& writer, const Mark& mark, OffsetRange offsets) {
  if (mark.kind == Mark::Kind::rising || mark.epoch != writer.epoch) writer.batches.clear();
  if (writer.batches.size() == kRepeatableBatches) writer.batches.erase(writer.batches.begin());
  writer.epoch = mark.epoch;
  writer.batches.push_back({mark.first_sequence, mark.last_sequence, offsets});
}

Deduplicator::Verdict Deduplicator::note_tokens(Writer& writer, const Mark& mark, Timestamp time) {
  Verdict verdict;
  std::size_t repeats = 0;
  for (std::size_t record = 0; record < mark.tokens.size(); ++record) {
    const std::optional<Token>& token = mark.tokens[record];
    if (!token) continue;
    const auto [use, fresh] = writer.tokens.try_emplace(token->slot, TokenUse{token->generation, time});
    if (!fresh && use->second.generation == token->generation) {
      verdict.record_repeats.resize(mark.tokens.size());
      verdict.record_repeats[record] = true;
      ++repeats;
    }
    use->second = {token->generation, time};
  }
  for (const Token& spent : mark.spent_tokens) {
    const auto use = writer.tokens.find(spent.slot);
    if (use != writer.tokens.end() && use->second.generation == spent.generation) writer.tokens.erase(use);
  }
  if (mark.producer == kMessageIds && writer.tokens.size() > 2 * kRememberedMessageIds) forget_oldest_ids(writer);
  verdict.repeat = repeats == mark.tokens.size();
  return verdict;
}

void Deduplicator::forget_oldest_ids(Writer& writer) {
  std::vector<Timestamp> times;
  times.reserve(writer.tokens.size());
  for (const auto& use : writer.tokens) times.push_back(use.second.time);
  const auto oldest_kept = times.end() - kRememberedMessageIds;
  std::ranges::nth_element(times, oldest_kept);
  std::erase_if(writer.tokens, [cutoff = *oldest_kept](const auto& use) { return use.second.time < cutoff; });
}

Result<Deduplicator::Verdict> Deduplicator::admit(std::string_view handler, const Mark& mark, OffsetRange offsets,
                                                  Timestamp now, bool starts_at_zero) {
  if (mark.kind == Mark::Kind::none) return Verdict{};
  const std::string key = writer_key(handler, mark.kind, mark.producer);
  if (mark.kind == Mark::Kind::tokens) return note_tokens(touch(key, now), mark, now);

  if (const auto known = writers_.find(key); known != writers_.end()) {
    if (mark.kind == Mark::Kind::consecutive) {
      Result<Verdict> verdict = judge_consecutive(known->second, mark);
      if (!verdict || verdict->repeat) return verdict;
    } else if (mark.first_sequence <= known->second.batches.back().last_sequence) {
      return Verdict{true};
    }
  } else if (starts_at_zero && mark.kind == Mark::Kind::consecutive && mark.first_sequence != 0) {
    return out_of_sequence(mark, 0);
  }
  note_batch(touch(key, now), mark, offsets);
  return Verdict{};
}

void Deduplicator::restore(std::string_view handler, const Mark& mark, OffsetRange offsets, Timestamp time) {
  if (mark.kind == Mark::Kind::none) return;
  Writer& writer = touch(writer_key(handler, mark.kind, mark.producer), time);
  if (mark.kind == Mark::Kind::tokens) {
    note_tokens(writer, mark, time);
  } else {
    note_batch(writer, mark, offsets);
  }
}

std::int64_t Deduplicator::last_sequence(std::string_view handler, std::string_view producer) const {
  const auto known = writers_.find(writer_key(handler, Mark::Kind::rising, producer));
  return known == writers_.end() ? -1 : known->second.batches.back().last_sequence;
}

std::vector<WriterStatus> Deduplicator::consecutive_writers(std::string_view handler) const {
  const std::string prefix = writer_key(handler, Mark::Kind::consecutive, {});
  std::vector<WriterStatus> found;
  for (auto at = writers_.lower_bound(prefix); at != writers_.end() && at->first.starts_with(prefix); ++at) {
    const Writer& writer = at->second;
    found.push_back(
        {at->first.substr(prefix.size()), writer.epoch, writer.batches.back().last_sequence, writer.last_seen});
  }
  return found;
}

void Deduplicator::expire(Timestamp now, Timestamp lifetime_ms) {
  const Timestamp cutoff = now - lifetime_ms;
  if (!oldest_use_ || *oldest_use_ + std::min(lifetime_ms / 10, kMostExpirySlackMs) > cutoff) return;
  oldest_use_.reset();
  for (auto at = writers_.begin(); at != writers_.end();) {
    Writer& writer = at->second;
    const bool expired = writer.last_seen < cutoff;
    if (std::erase_if(writer.tokens, [cutoff](const auto& use) { return use.second.time < cutoff; }) > 0 || expired) {
      changed_.insert(at->first);
    }
    if (expired) {
      at = writers_.erase(at);
      continue;
    }
    oldest_use_ = std::min(oldest_use_.value_or(writer.last_seen), writer.last_seen);
    for (const auto& use : writer.tokens) oldest_use_ = std::min(*oldest_use_, use.second.time);
    ++at;
  }
}

std::string Deduplicator::encode(const Writer& writer) {
  std::string value = versioned();
  ByteWriter out(value);
  out.zigzag(writer.last_seen);
  out.zigzag(writer.epoch);
  out.varint(writer.batches.size());
  for (const SequencedBatch& batch : writer.batches) {
    for (const std::int64_t field :
         {batch.first_sequence, batch.last_sequence, batch.offsets.begin, batch.offsets.end}) {
      out.zigzag(field);
    }
  }
  for (const auto& [slot, use] : writer.tokens) {
    out.varint(slot);
    out.varint(use.generation);
    out.zigzag(writer.last_seen - use.time);
  }
  return value;
}

Deduplicator::Changes Deduplicator::take_changes() {
  Changes changes;
  for (const std::string& key : std::exchange(changed_, {})) {
    const auto writer = writers_.find(key);
    changes.emplace_back(key, writer == writers_.end() ? std::nullopt : std::optional(encode(writer->second)));
  }
  return changes;
}

bool Deduplicator::load(const log::DurableMap& map) {
  for (auto at = map.items().lower_bound(kKeyPrefix); at != map.items().end() && at->first.starts_with(kKeyPrefix);
       ++at) {
    ByteReader in = read_versioned(at->second);
    Writer& writer = writers_[at->first];
    writer.last_seen = in.zigzag();
    writer.epoch = static_cast<std::int32_t>(in.zigzag());
    for (auto left = in.varint(); left > 0 && in.ok(); --left) {
      writer.batches.push_back({in.zigzag(), in.zigzag(), {in.zigzag(), in.zigzag()}});
    }
    while (!in.empty()) {
      const std::uint64_t slot = in.varint();
      writer.tokens[slot] = {in.varint(), writer.last_seen - in.zigzag()};
    }
    if (!in.ok()) return false;
    oldest_use_ = 0;
  }
  return true;
}

}  // namespace braid::broker
