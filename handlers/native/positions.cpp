#include "native/positions.h"

#include <algorithm>

namespace braid::native {
namespace {

constexpr std::size_t kWordBits = 64;

}  // namespace

void find_start(Reader& reader, MessageId id, Done<Offset> done) {
  locate(reader, id.entry, [ack_set = std::move(id.ack_set), done = std::move(done)](Result<OffsetRange> entry) {
    if (!entry) return done(entry.error());
    if (ack_set.empty()) return done(entry->begin);
    const std::vector<OffsetRange> skipped = acknowledged_by(ack_set, *entry);
    done(!skipped.empty() && skipped.front().begin == entry->begin ? skipped.front().end : entry->begin);
  });
}

AckSet ack_set_for(OffsetRange entry, const std::vector<OffsetRange>& wanted) {
  if (wanted.size() == 1 && wanted.front() == entry) return {};
  AckSet ack_set((static_cast<std::size_t>(entry.size()) + kWordBits - 1) / kWordBits);
  for (const OffsetRange& range : wanted) {
    for (Offset offset = range.begin; offset < range.end; ++offset) {
      const auto index = static_cast<std::size_t>(offset - entry.begin);
      ack_set[index / kWordBits] |= std::uint64_t{1} << index % kWordBits;
    }
  }
  return ack_set;
}

std::vector<OffsetRange> acknowledged_by(const AckSet& ack_set, OffsetRange entry) {
  std::vector<OffsetRange> ranges;
  const auto add = [&ranges](OffsetRange range) {
    if (!ranges.empty() && ranges.back().end == range.begin) {
      ranges.back().end = range.end;
    } else {
      ranges.push_back(range);
    }
  };
  const std::size_t described = std::min(static_cast<std::size_t>(entry.size()), ack_set.size() * kWordBits);
  for (std::size_t index = 0; index < described; ++index) {
    const Offset offset = entry.begin + static_cast<Offset>(index);
    if ((ack_set[index / kWordBits] >> index % kWordBits & 1) == 0) add({offset, offset + 1});
  }
  const OffsetRange rest{entry.begin + static_cast<Offset>(described), entry.end};
  if (!rest.empty()) add(rest);
  return ranges;
}

}  // namespace braid::native
