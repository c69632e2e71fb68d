#include "broker/rewinding.h"

#include <algorithm>
#include <map>

#include "braid/formats.h"
#include "braid/text.h"
#include "broker/entry_notes.h"
#include "broker/filter_set.h"
#include "broker/partition.h"
#include "broker/partition_host.h"
#include "broker/shard.h"
#include "broker/subject_mapping.h"
#include "broker/subscribers.h"
#include "broker/topic_directory.h"

namespace braid::broker {
namespace {

// What an owner does in one turn of its loop.
constexpr std::size_t kBytesPerStep = std::size_t{256} << 10;
constexpr std::size_t kRangesPerStep = 4096;
constexpr std::size_t kPartitionsAtOnce = 16;

// What is searched for. The owners share it, and it does not change.
struct Query {
  Query(const SubjectMap& subjects, const RewindRequest& request)
      : subscriber_key(request.subscriber_key), rewinds(request.rewinds), filters(subjects, request.space) {
    // A target's version stands for the number of its rewind.
    for (std::size_t number = 0; number < rewinds.size(); ++number) {
      filters.add(rewinds[number].filter, number, {.since = number}, false);
      lowest_offset = std::min(lowest_offset, rewinds[number].offset);
      earliest_time = std::min(earliest_time, rewinds[number].time);
    }
  }

  std::string subscriber_key;
  std::vector<Rewind> rewinds;
  FilterSet filters;
  Offset lowest_offset = kEndlessOffset;
  Timestamp earliest_time = kNever;
};

struct Position {
  Offset next = 0;
  std::optional<Offset> end;  // Of this pass. Fixed by its first step, so that writers cannot keep it going.
  Timestamp latest = 0;       // Of the entries passed, so that a clock that was set back leaves no gap.
};

struct Step {
  Position position;
  std::vector<OffsetRange> matches;
  std::int64_t not_waiting = 0;  // Of the matches.
  std::int64_t waiting = 0;      // All that the subscriber has in the partition.
};

const OffsetSet& waiting_in(const Partition& partition, const std::string& subscriber_key) {
  static const OffsetSet nothing;
  const Subscriber* subscriber = partition.shard().subscribers->find(subscriber_key);
  if (subscriber == nullptr) return nothing;
  const auto found = subscriber->subscriptions.find(partition.id());
  return found == subscriber->subscriptions.end() ? nothing : found->second->state().cursor.unacknowledged();
}

// An open transaction's records are taken like live matches: the subscription waits for their verdict.
Status search_entry(const Partition& partition, const Query& query, const EntryPtr& entry, Step& step) {
  const Offset from = std::exchange(step.position.next, entry->end_offset());
  const Timestamp time = step.position.latest = std::max(step.position.latest, entry->append_time);
  if (time < query.earliest_time || !entry->batch.has_records() || partition.transactions().is_aborted(*entry)) {
    return {};
  }
  const Result<EntryNotes> notes = EntryNotes::decode(entry->notes.view());
  if (!notes) return notes.error();
  if (!notes->matchable) return {};
  const Result<RecordsPtr> records = decode(entry);
  if (!records) return records.error();

  const Topic& topic = *partition.topic();
  const SubjectMap& subjects = *partition.shard().commons.subjects;
  const bool wildcards = subjects.shows_to_wildcards(topic);
  Offset offset = 0;
  const FilterTrie::Visitor note_match = [&](const FilterTrie::Target& target) {
    const Rewind& rewind = query.rewinds[target.since];
    if (offset < rewind.offset || time < rewind.time) return;
    if (step.matches.empty() || step.matches.back().end < offset) step.matches.push_back({offset, offset});
    step.matches.back().end = offset + 1;
  };
  for (const Record& record : (*records)->all()) {
    offset = record.offset;
    if (offset < from) continue;
    query.filters.trie().match(subjects.subject_of(topic, record), wildcards, note_match);
  }
  return {};
}

void search_step(Partition& partition, const std::shared_ptr<const Query>& query, Position position, Done<Step> done) {
  if (!partition.serving()) return done(Error{Errc::moved, "the partition is moving"});
  const PartitionStatus stored = partition.log().status();
  position.next = std::min(std::max({position.next, stored.start, query->lowest_offset}), stored.end);
  if (!position.end) {
    position.end = stored.end;
    for (const log::LedgerSummary& ledger : partition.log().ledgers()) {
      if (ledger.last_append_time >= query->earliest_time) break;
      position.next = std::max(position.next, ledger.offsets.end);
    }
  }
  if (position.next >= *position.end) return done(Step{position});

  auto on_read = [&partition, query, position, done = std::move(done)](Result<std::vector<EntryPtr>> entries) {
    Step step{position};
    // Retention may have passed the offset meanwhile; the next step skips ahead.
    if (!entries && position.next < partition.log().status().start) return done(std::move(step));
    if (!entries) return done(entries.error());
    for (const EntryPtr& entry : *entries) {
      if (const Status searched = search_entry(partition, *query, entry, step); !searched) {
        return done(searched.error());
      }
    }
    const OffsetSet& waiting = waiting_in(partition, query->subscriber_key);
    step.waiting = waiting.size();
    for (const OffsetRange& range : step.matches) step.not_waiting += range.size() - waiting.count_within(range);
    done(std::move(step));
  };
  partition.log().read(position.next, kBytesPerStep, std::move(on_read));
}

// What the subscriber already waits for keeps its state, since a consumer may hold it.
void add_step(Partition& partition, const std::string& subscriber_key, const std::vector<OffsetRange>& matches) {
  Subscriber* subscriber = partition.shard().subscribers->find(subscriber_key);
  if (subscriber == nullptr) return;
  const OffsetSet& waiting = waiting_in(partition, subscriber_key);
  OffsetSet missing;
  for (const OffsetRange& range : matches) {
    missing.add(range);
    for (const OffsetRange& known : waiting.within(range)) missing.remove(known);
  }
  partition.subscriptions().find_or_create(*subscriber).add_matches(missing.within());
}

// All progress is kept here and not at the owners, so a step that a move cuts short is simply asked for again.
class Rewinding : public std::enable_shared_from_this<Rewinding> {
 public:
  Rewinding(Shard& shard, RewindRequest request, Done<> done)
      : shard_(shard),
        request_(std::move(request)),
        query_(std::make_shared<const Query>(*shard.commons.subjects, request_)),
        done_(std::move(done)) {}

  void search_all() {
    request_.only_from ? choose_named(*request_.only_from) : choose_matchable();
    begin_pass(&Rewinding::search, changed_ ? &Rewinding::add_all : &Rewinding::change_filters);
  }

 private:
  struct Found {
    Position position;
    std::vector<OffsetRange> matches;
    std::int64_t not_waiting = 0;
    std::size_t added = 0;  // Of the ranges.
  };
  using Place = std::map<PartitionId, Found>::iterator;
  using Work = void (Rewinding::*)(Place);
  using Stage = void (Rewinding::*)();

  void choose_matchable() {
    for (const TopicPtr& topic : shard_.topics->list(request_.space)) {
      if (!query_->filters.may_match(*topic)) continue;
      for (PartitionId id{topic->id, 0}; id.index < topic->partitions; ++id.index) found_[id].position.end.reset();
    }
  }

  void choose_named(const std::map<PartitionId, Offset>& starts) {
    for (const auto& [id, start] : starts) {
      Position& position = found_[id].position;
      position = {std::max(position.next, start), std::nullopt, position.latest};
    }
  }

  void change_filters() {
    request_.change_filters([self = shared_from_this()](const Status& changed) {
      self->changed_ = true;
      changed ? self->search_all() : self->done_(changed);
    });
  }

  void add_all() {
    std::erase_if(found_, [](const auto& place) { return place.second.matches.empty(); });
    begin_pass(&Rewinding::add, &Rewinding::finish);
  }

  void finish() { done_({}); }

  void begin_pass(Work work, Stage then) {
    work_ = work;
    then_ = then;
    next_ = found_.begin();
    go_on();
  }

  void go_on() {
    for (; outcome_ && next_ != found_.end() && under_way_ < kPartitionsAtOnce; ++under_way_) (this->*work_)(next_++);
    if (under_way_ == 0) outcome_ ? (this->*then_)() : done_(outcome_);
  }

  void end_partition(const Status& status) {
    if (outcome_) outcome_ = status;
    --under_way_;
    go_on();
  }

  void on_failure(Place place, const Error& error) {
    if (error.code == Errc::moved) return (this->*work_)(place);
    end_partition(error.code == Errc::not_found ? Status() : error);  // A deleted topic has no records.
  }

  void search(Place place) {
    Done<Step> reply = shard_.reply<Step>(Errc::moved, [self = shared_from_this(), place](Result<Step> step) {
      step ? self->on_searched(place, *step) : self->on_failure(place, step.error());
    });
    auto ask = [query = query_, position = place->second.position,
                reply = std::move(reply)](Result<Partition*> owner) mutable {
      if (!owner) return reply(owner.error());
      Partition& partition = **owner;
      if (position.end) return search_step(partition, query, position, std::move(reply));
      // The appends under way may be from before the change.
      partition.after_appends([&partition, query, position, reply = std::move(reply)]() mutable {
        search_step(partition, query, position, std::move(reply));
      });
    };
    send_to_partition(shard_, place->first, std::move(ask));
  }

  void on_searched(Place place, const Step& step) {
    Found& found = place->second;
    found.position = step.position;
    found.matches.insert(found.matches.end(), step.matches.begin(), step.matches.end());
    found.not_waiting += step.not_waiting;
    if (*request_.abandoned) return end_partition(Error{Errc::not_found, "the subscriber was deleted"});
    if (!changed_ && step.not_waiting > 0 && found.not_waiting + step.waiting > request_.max_backlog) {
      return end_partition(Error{Errc::limit_reached, concat("more than ", request_.max_backlog,
                                                             " records of one partition would wait; start later")});
    }
    outcome_&& found.position.next < *found.position.end ? search(place) : end_partition({});
  }

  void add(Place place) {
    const Found& found = place->second;
    const std::span<const OffsetRange> rest = std::span(found.matches).subspan(found.added);
    const std::span<const OffsetRange> part = rest.first(std::min(rest.size(), kRangesPerStep));
    auto on_added = [self = shared_from_this(), place, ranges = part.size()](const Status& added) {
      if (!added) return self->on_failure(place, added.error());
      place->second.added += ranges;
      place->second.added < place->second.matches.size() ? self->add(place) : self->end_partition({});
    };
    auto ask = [query = query_, matches = std::vector(part.begin(), part.end()),
                reply = shard_.reply<void>(Errc::moved, std::move(on_added))](Result<Partition*> owner) mutable {
      if (!owner) return reply(owner.error());
      add_step(**owner, query->subscriber_key, matches);
      (*owner)->commit(std::move(reply));
    };
    send_to_partition(shard_, place->first, std::move(ask));
  }

  Shard& shard_;
  RewindRequest request_;
  std::shared_ptr<const Query> query_;
  Done<> done_;
  std::map<PartitionId, Found> found_;
  bool changed_ = false;

  // The pass over all partitions that is under way.
  Work work_ = nullptr;
  Stage then_ = nullptr;
  Place next_;
  std::size_t under_way_ = 0;
  Status outcome_;
};

}  // namespace

void rewind(Shard& shard, RewindRequest request, Done<> done) {
  std::make_shared<Rewinding>(shard, std::move(request), std::move(done))->search_all();
}

}  // namespace braid::broker
