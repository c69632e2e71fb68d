#include "braid/pulsar_positions.h"

#include <algorithm>

#include "braid/pulsar_format.h"

namespace braid {
namespace {

constexpr int kEntryBits = 32;

// Past the indexes, an entry number is a bound, as in the id for "latest".
bool names_record(EntryId id) {
  const std::int64_t upper = id.entry >> kEntryBits;
  return upper > 0 && upper <= kMaxBatchRecords;
}

// Null if retention has just removed it.
void read_entry(Reader& reader, Offset offset, Done<EntryPtr> done) {
  reader.set_isolation(Isolation::none);
  reader.read(offset, 0, [done = std::move(done)](Result<ReadResult> read) {
    if (!read && !read.is(Errc::out_of_range)) return done(read.error());
    done(read && !read->entries.empty() ? read->entries.front() : EntryPtr());
  });
}

// Reader::find_time() will not do: it goes by records' timestamps, which are event times where those are set.
void bisect(Reader& reader, Timestamp time, OffsetRange left, Done<Offset> done) {
  if (left.empty()) return done(left.begin);
  const Offset middle = left.begin + left.size() / 2;
  read_entry(reader, middle, [&reader, time, left, middle, done = std::move(done)](Result<EntryPtr> read) mutable {
    if (!read) return done(read.error());
    const EntryPtr& entry = *read;
    if (entry && pulsar_outline_of(*entry).publish_time >= time) {
      left.end = entry->first_offset;
    } else {
      left.begin = entry ? entry->end_offset() : middle + 1;
    }
    bisect(reader, time, left, std::move(done));
  });
}

// Looks for the newest record that a consumer can get. The end of a partition may hold any number of markers, aborted
// and removed records, so it goes back in windows that double, and reads each from its start.
class LastRecordSearch {
 public:
  struct Found {
    EntryPtr entry;  // Null if there is no such record.
    Offset offset = 0;
  };

  static void run(Reader& reader, const PartitionStatus& status, Offset end, Done<Found> done) {
    look_back({reader, status.start, std::min(status.stable, end), std::move(done)});
  }

 private:
  static constexpr std::size_t kReadBytes = std::size_t{256} << 10;

  LastRecordSearch(Reader& reader, Offset start, Offset end, Done<Found> done)
      : reader_(&reader), start_(start), end_(end), window_{end, end}, done_(std::move(done)) {}

  static void look_back(LastRecordSearch search) {
    OffsetRange& window = search.window_;
    if (window.begin <= search.start_) return search.done_(Found{});
    window = {std::max(search.start_, window.begin - search.step_), window.begin};
    search.step_ *= 2;
    const Offset first = window.begin;
    read_on(std::move(search), first);
  }

  static void read_on(LastRecordSearch search, Offset from) {
    if (from >= search.window_.end) return search.newest_ ? search.finish() : look_back(std::move(search));
    Reader& reader = *search.reader_;
    const std::size_t bytes = search.window_.size() == 1 ? 0 : kReadBytes;
    reader.set_isolation(Isolation::committed);
    reader.read(from, bytes, [from, search = std::move(search)](Result<ReadResult> read) mutable {
      if (read.is(Errc::out_of_range)) return search.start_again();
      if (!read) return search.done_(read.error());
      for (const EntryPtr& entry : read->entries) {
        search.window_.begin = std::min(search.window_.begin, entry->first_offset);
        if (entry->batch.has_records() && entry->first_offset < search.end_) search.newest_ = entry;
        from = entry->end_offset();
      }
      if (read->entries.empty()) return search.start_again();
      read_on(std::move(search), from);
    });
  }

  // The partition was trimmed meanwhile.
  void start_again() {
    reader_->status([reader = reader_, end = end_, done = std::move(done_)](Result<PartitionStatus> status) mutable {
      status ? run(*reader, *status, end, std::move(done)) : done(status.error());
    });
  }

  void finish() const {
    Offset last = newest_->end_offset() - 1;
    if (newest_->batch.missing > 0) {
      const Result<RecordsPtr> records = decode(newest_);
      if (!records) return done_(records.error());
      last = (*records)->all().back().offset;
    }
    last = std::min(last, end_ - 1);
    done_(last < start_ ? Found{} : Found{newest_, last});
  }

  Reader* reader_;
  Offset start_;
  Offset end_;
  OffsetRange window_;
  std::int64_t step_ = 1;
  EntryPtr newest_;
  Done<Found> done_;
};

void describe_last(Reader& reader, const LastRecordSearch::Found& last, Offset first_unacknowledged,
                   Done<LastPosition> done) {
  if (!last.entry) return done(LastPosition{});
  const Entry& entry = *last.entry;
  const auto index = static_cast<std::int32_t>(last.offset - entry.first_offset);
  LastPosition position{entry.id, pulsar_outline_of(entry).is_batch ? index : -1, entry.id};
  if (first_unacknowledged > last.offset) return done(position);
  read_entry(reader, first_unacknowledged, [position, done = std::move(done)](Result<EntryPtr> unread) mutable {
    if (!unread) return done(unread.error());
    position.acknowledged_through = *unread ? EntryId{(*unread)->id.ledger, (*unread)->id.entry - 1} : EntryId{};
    done(position);
  });
}

// Searches that find nothing mean the end as it was before they began: a later one could skip a new entry.
template <typename T, typename Search>
void with_status(Reader& reader, Done<T> done, Search search) {
  reader.status([done = std::move(done), search = std::move(search)](Result<PartitionStatus> status) mutable {
    if (!status) return done(status.error());
    search(*status, std::move(done));
  });
}

}  // namespace

EntryId id_of_record(EntryId entry, std::uint32_t index) {
  return {entry.ledger, entry.entry | (std::int64_t{index} + 1) << kEntryBits};
}

EntryId entry_of(EntryId id) {
  return names_record(id) ? EntryId{id.ledger, id.entry & ((std::int64_t{1} << kEntryBits) - 1)} : id;
}

OffsetRange offsets_named(EntryId id, OffsetRange entry) {
  if (!names_record(id)) return entry;
  const Offset end = entry.begin + (id.entry >> kEntryBits);
  return {std::min(end - 1, entry.end), std::min(end, entry.end)};
}

void locate(Reader& reader, EntryId id, Done<OffsetRange> done) {
  with_status(reader, std::move(done), [&reader, id](const PartitionStatus& status, Done<OffsetRange> located) {
    reader.set_isolation(Isolation::none);  // An undecided entry has its place too.
    reader.find_entry(entry_of(id), [id, end = status.end, located = std::move(located)](Result<EntryPtr> found) {
      if (!found) return located(found.error());
      const EntryPtr& entry = *found;
      if (entry && entry->id == entry_of(id)) return located(offsets_named(id, entry->offsets()));
      const Offset next = entry ? entry->first_offset : end;
      located(OffsetRange{next, next});
    });
  });
}

void find_publish_time(Reader& reader, Timestamp time, Done<Offset> done) {
  with_status(reader, std::move(done), [&reader, time](const PartitionStatus& status, Done<Offset> started) {
    bisect(reader, time, {status.start, status.end}, std::move(started));
  });
}

void find_last(Reader& reader, OffsetRange unread, Done<LastPosition> done) {
  auto search = [&reader, unread](const PartitionStatus& status, Done<LastPosition> found) {
    const Offset next = std::max(unread.begin, status.start);
    LastRecordSearch::run(reader, status, unread.end,
                          [&reader, next, found = std::move(found)](Result<LastRecordSearch::Found> last) mutable {
                            last ? describe_last(reader, *last, next, std::move(found)) : found(last.error());
                          });
  };
  with_status(reader, std::move(done), std::move(search));
}

}  // namespace braid
