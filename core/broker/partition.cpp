#include "broker/partition.h"

#include <algorithm>

#include "braid/formats.h"
#include "braid/logging.h"
#include "broker/compactor.h"
#include "broker/entry_notes.h"
#include "broker/namespaces.h"
#include "broker/partition_host.h"
#include "broker/retained.h"
#include "broker/retention.h"
#include "broker/shard.h"
#include "broker/stored_form.h"
#include "broker/subscribers.h"

namespace braid::broker {
namespace {

constexpr std::string_view kCheckpointKey = "c";
// With the housekeeping interval, this bounds what a restart replays.
constexpr std::int64_t kCheckpointBytes = std::int64_t{16} << 20;
constexpr std::size_t kReplayBytes = std::size_t{1} << 20;

std::string state_name(const PartitionId& id) { return concat("state/", to_hex(bytes_of(id.topic)), '/', id.index); }

// Takes a batch's last `refused` records out of its mark, which still lists the `repeats` too, and has their tokens
// forgotten. Gives the number of records that were offered from the first refused one on.
std::uint32_t unmark(AppendRequest& request, std::uint32_t refused, const std::vector<bool>& repeats,
                     Deduplicator& marks, Timestamp now) {
  std::vector<std::optional<Token>>& tokens = request.mark.tokens;
  if (refused == 0 || tokens.empty()) return refused;
  Mark unused{.kind = Mark::Kind::tokens, .producer = request.mark.producer};
  std::uint32_t left_out = 0;
  for (; refused > 0; ++left_out, tokens.pop_back()) {
    if (!repeats.empty() && repeats[tokens.size() - 1]) continue;
    if (const std::optional<Token>& token = tokens.back()) unused.spent_tokens.push_back(*token);
    --refused;
  }
  marks.restore(request.origin, unused, {}, now);
  return left_out;
}

}  // namespace

Partition::Partition(Shard& shard, TopicPtr topic, PartitionIndex index)
    : shard_(shard),
      topic_(std::move(topic)),
      id_{topic_->id, index},
      retained_(std::make_unique<RetainedValues>(*this)) {
  refresh_policy();
}

Partition::~Partition() = default;

std::string Partition::describe() const { return concat("partition ", id_.index, " of ", quote(topic_->name.full())); }

void Partition::set_topic(TopicPtr topic) {
  topic_ = std::move(topic);
  if (log_) apply_rollover();
  refresh_policy();
  if (topic_->terminated && serving_) subscriptions_.dispatch_all();
}

void Partition::refresh_policy() {
  const TopicPolicy old = std::exchange(policy_, shard_.namespaces->policy_in_force(*topic_));
  if (policy_.keeps_last_values == 1 && policy_.cleanup.value_or(Cleanup::retention) == Cleanup::retention) {
    if (const std::int64_t history = retention_ms(*this); history >= 0) {
      policy_.cleanup = Cleanup::compaction;
      policy_.min_compaction_lag_ms = history;
      policy_.max_compaction_lag_ms.reset();
    }
  }
  if (serving_ && old.message_ttl_ms != policy_.message_ttl_ms) subscriptions_.reconsider();
  if (serving_ && old != policy_) backlog_quota_.maintain();
}

void Partition::apply_rollover() {
  const TopicPolicy& policy = topic_->policy;
  log_->set_rollover(
      {policy.ledger_bytes, policy.ledger_ms ? std::optional(Duration{*policy.ledger_ms}) : std::nullopt});
}

void Partition::destroy(Shard& shard, const PartitionId& id, Done<> done) {
  Join both(std::move(done));
  log::PartitionLog::destroy(shard.logs, id, both.part());
  log::DurableMap::destroy(shard.logs, state_name(id), both.part());
}

void Partition::load(std::vector<SubscriptionState> handed_over, Done<> done) {
  Join both([this, handed_over = std::move(handed_over), done = std::move(done)](const Status& opened) mutable {
    subscriptions_.adopt(std::move(handed_over));
    const Result<EntryNotes> last = opened ? EntryNotes::decode(log_->recovered_notes().view()) : opened.error();
    if (!last) return done(last.error());
    if (const Status loaded = load_state(); !loaded) return done(loaded);
    apply_rollover();
    const PartitionStatus status = log_->status();
    replay(std::max({last->replay_from.value_or(status.end), marks_until_, status.start}), std::move(done));
  });
  const auto keep_in = [&both](auto& member) {
    return [&member, opened = both.part()](auto result) {
      if (result) member = std::move(*result);
      opened(result ? Status() : result.error());
    };
  };
  log::PartitionLog::open(shard_.logs, id_, keep_in(log_));
  log::DurableMap::open(shard_.logs, state_name(id_), keep_in(state_));
}

void Partition::begin_fresh() {
  log_ = log::PartitionLog::fresh(shard_.logs, id_);
  state_ = log::DurableMap::fresh(shard_.logs, state_name(id_));
  apply_rollover();
  serving_ = true;
}

Status Partition::load_state() {
  if (Status loaded = subscriptions_.load(); !loaded) return loaded;
  if (const auto stored = state_->items().find(kCheckpointKey); stored != state_->items().end()) {
    ByteReader in = read_versioned(stored->second);
    applied_until_ = static_cast<Offset>(in.varint());
    marks_until_ = static_cast<Offset>(in.varint());
    if (!in.ok()) return unreadable("its checkpoint");
  }
  retained_->load();
  if (!compacted_view_.load()) return unreadable("its compacted view");
  if (!marks_.load(*state_)) return unreadable("a producer's state");
  if (!transactions_.load(*state_)) return unreadable("a transaction's state");
  transactions_.forget_aborted_below(std::max(log_->status().start, log_->compacted_until()));
  return {};
}

PartitionStatus Partition::status() const {
  PartitionStatus status = log_->status();
  status.stable = std::clamp(transactions_.first_open(), status.start, status.end);
  return status;
}

Offset Partition::visible_end(Isolation isolation) const {
  return isolation == Isolation::none ? log_->status().end : status().stable;
}

void Partition::replay(Offset from, Done<> done) {
  if (from >= log_->status().end) {
    applied_until_ = log_->status().end;
    serving_ = true;
    subscriptions_.dispatch_all();
    return done({});
  }
  log_->read(from, kReplayBytes, [this, done = std::move(done)](Result<std::vector<EntryPtr>> entries) mutable {
    if (!entries) return done(entries.error());
    for (const EntryPtr& entry : *entries) {
      if (const Status replayed = replay_entry(entry); !replayed) return done(replayed);
    }
    replay(entries->back()->end_offset(), std::move(done));
  });
}

Status Partition::replay_entry(const EntryPtr& entry) {
  const Result<EntryNotes> notes = EntryNotes::decode(entry->notes.view());
  if (!notes) return notes.error();
  unsaved_ = OffsetRange{unsaved_ ? unsaved_->begin : entry->first_offset, entry->end_offset()};
  marks_.restore(entry->origin, notes->mark, entry->offsets(), entry->append_time);
  transactions_.apply(*entry);
  return entry->first_offset < applied_until_ ? Status() : derive(entry, notes->filter_version);
}

void Partition::offer(AppendRequest request, Status check, Done<Appended> done) {
  if (!backlog_quota_.in_play() || !serving_)
    return append_or_refuse(std::move(request), std::move(check), std::move(done));
  const std::int64_t bytes = std::ssize(request.batch.body);
  backlog_quota_.admit(bytes, [this, request = std::move(request), check = std::move(check),
                               done = std::move(done)](Status room) mutable {
    // It may be sent again, and then so must those behind it.
    if (check && !room) request.turn.note_failure();
    append_or_refuse(std::move(request), check ? std::move(room) : std::move(check), std::move(done));
  });
}

void Partition::append_or_refuse(AppendRequest request, Status check, Done<Appended> done) {
  if (check && request.turn.follows_failure()) check = Error{Errc::unavailable, "an earlier append failed"};
  if (check) return append(std::move(request), std::move(done));
  // It will be sent again, and so must those behind it.
  if (request.batch.transaction.kind != TransactionPart::Kind::none || check.is(Errc::unavailable)) {
    request.turn.note_failure();
  }
  after_appends([refusal = check.error(), done = std::move(done)] { done(refusal); });
}

void Partition::append(AppendRequest request, Done<Appended> done) {
  const Offset first = log_->next_offset();
  const TransactionPart& part = request.batch.transaction;
  if (topic_->terminated && !part.is_marker()) {
    const Error refusal{Errc::denied,
                        concat("topic ", quote(topic_->name.full()), " is terminated, and takes no more records")};
    return after_appends([refusal, done = std::move(done)] { done(refusal); }, std::move(request.turn));
  }
  const Result<Deduplicator::Verdict> verdict =
      part.kind == TransactionPart::Kind::records && transactions_.is_over(part.id)
          ? transactions_.refusal_of_late(part)
          : marks_.admit(request.origin, request.mark, {first, first + request.batch.count}, shard_.loop.now(),
                         request.starts_at_zero);
  if (!verdict || verdict->repeat) {
    // The first copy may not be durable yet.
    return after_appends(
        [this, verdict, done = std::move(done)] {
          if (!verdict) return done(verdict.error());
          done(Appended{verdict->first_copy, {}, true, shard_.loop.now(), log_->status().start});
        },
        std::move(request.turn));
  }
  if (!verdict->record_repeats.empty()) {
    if (const Status rebuilt = leave_out_repeats(request, verdict->record_repeats); !rebuilt) {
      request.turn.note_failure();
      done(rebuilt.error());
      return fail(rebuilt.error());  // Its tokens are remembered, and must be forgotten.
    }
  }

  // Only now, since a repeat needs no room.
  const std::uint32_t refused = request.respects_limits ? subscriptions_.fit(request.batch) : 0;
  const std::uint32_t left_out = unmark(request, refused, verdict->record_repeats, marks_, shard_.loop.now());
  if (left_out != 0 && request.batch.count == 0) {
    return after_appends([left_out, done = std::move(done)] { done(Appended{.left_out = left_out}); },
                         std::move(request.turn));
  }

  EntryNotes notes{.matchable = request.matchable, .mark = std::move(request.mark)};
  if (request.matchable && shard_.subscribers->may_match(*topic_)) notes.filter_version = shard_.subscribers->version();
  if (notes.filter_version != 0 || notes.mark.kind != Mark::Kind::none || request.batch.has_retained ||
      part.kind != TransactionPart::Kind::none) {
    unsaved_ = OffsetRange{unsaved_ ? unsaved_->begin : first, first + request.batch.count};
  }
  if (unsaved_) {
    notes.replay_from = unsaved_->begin;
    bytes_since_checkpoint_ += static_cast<std::int64_t>(request.batch.body.size());
  } else if (!request.matchable) {
    notes.replay_from = first + request.batch.count;  // Nothing, but the notes must be stored.
  }

  const std::int64_t bytes = std::ssize(request.batch.body);
  backlog_quota_.on_append_begun(bytes);
  auto on_appended = [this, version = notes.filter_version, left_out, bytes, turn = std::move(request.turn),
                      done = std::move(done)](Result<EntryPtr> stored) {
    backlog_quota_.on_append_ended(bytes);
    if (!stored) {
      turn.note_failure();
      done(stored.error());
      end_append(false);
      return fail(stored.error());
    }
    const EntryPtr& entry = *stored;
    done(Appended{entry->offsets(), entry->id, false, entry->append_time, log_->status().start, left_out});
    on_stored(entry, version);
    end_append(true);
  };
  ++appends_begun_;
  log_->append(std::move(request.batch), std::move(request.origin), notes.encode(), std::move(on_appended));
  if (bytes_since_checkpoint_ >= kCheckpointBytes) checkpoint();
}

void Partition::end_transaction(const TransactionPart& marker, std::string origin, Done<> done) {
  if (transactions_.is_over(marker.id)) return after_appends([done = std::move(done)] { done({}); });
  transactions_.expect_marker(marker);
  const Timestamp now = shard_.loop.now();
  Batch batch{.count = 1, .min_timestamp = now, .max_timestamp = now, .missing = 1, .transaction = marker};
  append({.batch = std::move(batch), .origin = std::move(origin), .matchable = false},
         [done = std::move(done)](const Result<Appended>& appended) { done(appended ? Status() : appended.error()); });
}

void Partition::end_acknowledgements(const TransactionPart& marker, bool has_marker, Done<> done) {
  if (!serving_) return done(Error{Errc::moved, "the partition is moving"});
  // If storing the marker has failed, the coordinator will ask for both again.
  if (has_marker && !transactions_.is_over(marker.id))
    return done(Error{Errc::unavailable, "its marker is not stored yet"});
  transactions_.note_end(marker, shard_.loop.now());
  subscriptions_.end_transaction(marker.id,
                                 marker.kind == TransactionPart::Kind::commit ? Verdict::commit : Verdict::abort);
  checkpoint(std::move(done));
}

Status Partition::leave_out_repeats(AppendRequest& request, const std::vector<bool>& repeats) const {
  const Result<RecordsPtr> records = decode(std::make_shared<const Entry>(Entry{request.batch}));
  if (!records) return records.error();
  BatchBuilder builder;
  for (const Record& record : (*records)->all()) {
    if (!repeats.at(static_cast<std::size_t>(record.offset))) builder.add(record);
  }
  request.batch = builder.finish();
  return {};
}

void Partition::on_stored(const EntryPtr& entry, std::uint64_t filter_version) {
  transactions_.apply(*entry);
  traffic_.add({entry->batch.count - entry->batch.missing, std::ssize(entry->batch.body)}, entry->append_time);
  if (const Status derived = derive(entry, filter_version); !derived) {
    write_log(LogLevel::error,
              concat(describe(), ": no filter sees offset ", entry->first_offset, ": ", derived.error().message));
  }
  entry->batch.transaction.is_marker() ? subscriptions_.dispatch_all() : subscriptions_.on_appended();
  wake_readers();
}

// Also true if reading would fail.
bool Partition::can_read(Offset offset, Isolation isolation) const {
  return offset < visible_end(isolation) || offset > log_->status().end;
}

void Partition::wake_readers() {
  std::erase_if(waits_, [this](const auto& wait) {
    if (!can_read(wait.second.offset, wait.second.isolation)) return false;
    wait.second.done({});
    return true;
  });
}

void Partition::end_append(bool stored) {
  ++appends_ended_;
  while (!barriers_.empty() && barriers_.front().appends <= appends_ended_) {
    const Barrier barrier = std::move(barriers_.front());
    barriers_.pop_front();
    stored ? barrier.task() : barrier.turn.note_failure();
  }
}

Status Partition::derive(const EntryPtr& entry, std::uint64_t filter_version) {
  applied_until_ = entry->end_offset();
  if (filter_version == 0 && !entry->batch.has_retained) return {};
  const Result<RecordsPtr> records = decode(entry);
  if (!records) return records.error();
  if (entry->batch.has_retained) retained_->keep(*entry, **records);
  if (filter_version != 0) shard_.subscribers->match(*this, **records, filter_version);
  return {};
}

void Partition::after_appends(Task task, AppendTurn turn) {
  if (barriers_.empty() && appends_begun_ == appends_ended_) return task();
  barriers_.push_back({appends_begun_, std::move(task), std::move(turn)});
}

void Partition::wait_for(std::uint64_t reader, Offset offset, Isolation isolation, Done<> done) {
  waits_.erase(reader);
  if (can_read(offset, isolation)) return done({});
  waits_.emplace(reader, Wait{offset, isolation, std::move(done)});
}

void Partition::save_soon() {
  if (!std::exchange(save_requested_, true)) shard_.partitions->save_soon(id_);
}

void Partition::save() {
  save_requested_ = false;
  subscriptions_.save();
  if (!unsaved_) return;  // The stored offsets already cover every entry with effects.
  std::string value = versioned();
  ByteWriter out(value);
  out.varint(applied_until_);
  out.varint(marks_until_);
  state_->put(kCheckpointKey, std::move(value));
}

void Partition::commit(Done<> done) {
  save();
  state_->commit([this, done = std::move(done)](const Status& committed) {
    done(committed);
    if (!committed) fail(committed.error());
  });
}

// The marks run ahead of the disk, so they are taken now and written once the log has caught up.
void Partition::checkpoint(Done<> done) {
  if (checkpointing_ && serving_ && !done) return;
  checkpointing_ = true;
  bytes_since_checkpoint_ = 0;
  after_appends([this, changes = marks_.take_changes(), until = log_->next_offset(), done = std::move(done)]() mutable {
    for (auto& [key, value] : changes) value ? state_->put(key, std::move(*value)) : state_->erase(key);
    transactions_.save(*state_);
    marks_until_ = until;
    commit([this, until, done = std::move(done)](const Status& committed) {
      checkpointing_ = false;
      if (committed && unsaved_) {
        unsaved_->begin = std::max(unsaved_->begin, until);
        if (unsaved_->empty()) unsaved_.reset();
      }
      if (done) done(committed);
    });
  });
}

void Partition::maintain() {
  subscriptions_.maintain();
  backlog_quota_.maintain();
  retained_->maintain();
  compacted_view_.maintain();
  marks_.expire(shard_.loop.now(), shard_.commons.options.deduplication_expiry.count());
  transactions_.expire(shard_.loop.now());
  if (unsaved_ || marks_.changed() || transactions_.changed()) checkpoint();
}

Offset Partition::oldest_needed() const {
  return std::min({subscriptions_.pinned(), transactions_.first_open(), unsaved_ ? unsaved_->begin : kEndlessOffset});
}

void Partition::trim(Offset offset) {
  // Behind the acknowledgements that allow it.
  commit([this, offset](const Status& committed) {
    if (committed && serving_) move_start(std::min(offset, oldest_needed()), [](const Status&) {});
  });
}

void Partition::compact(Done<> done) {
  // Behind the acknowledgements that allow it.
  commit([this, needed = oldest_needed(), done = std::move(done)](const Status& committed) mutable {
    if (!committed || !serving_) return done(committed);
    log_->compact(compaction_rules(*this, needed), [this, done = std::move(done)](const Status& compacted) {
      transactions_.forget_aborted_below(log_->compacted_until());
      done(compacted);
      // Other failures leave the list of ledgers as it was, and are no reason to stop serving.
      if (compacted.is(Errc::fenced) || compacted.is(Errc::outcome_unknown)) fail(compacted.error());
    });
  });
}

void Partition::delete_records(Offset offset, Done<Offset> done) {
  const Offset end = log_->status().end;
  if (offset == kLatest) offset = end;
  if (offset < 0 || offset > end) {
    return done(
        Error{Errc::out_of_range, concat("offset ", offset, " is outside ", describe(), ", which ends at ", end)});
  }
  if (!serving_) return done(Error{Errc::moved, "the partition is moving"});
  // No replay may need what goes.
  checkpoint([this, offset, done = std::move(done)](const Status& saved) mutable {
    if (!saved) return done(saved.error());
    if (!serving_) return done(Error{Errc::moved, "the partition is moving"});
    subscriptions_.count_as_deleted(offset);
    move_start(offset, [this, done = std::move(done)](const Status& moved) {
      done(moved ? Result<Offset>(log_->status().start) : moved.error());
    });
  });
}

void Partition::move_start(Offset offset, Done<> done) {
  log_->trim(offset, [this, offset, done = std::move(done)](const Status& trimmed) {
    done(trimmed);
    if (!trimmed) return fail(trimmed.error());
    // Only now has every read of what went completed.
    transactions_.forget_aborted_below(std::min(offset, log_->status().start));
    subscriptions_.dispatch_all();
    wake_readers();
  });
}

void Partition::close(Callback<void(std::vector<SubscriptionState>)> done) {
  serving_ = false;
  backlog_quota_.refuse_all({Errc::unavailable, concat(describe(), " was closed while its backlog was at its quota")});
  if (!failed_) checkpoint();
  // Whatever goes wrong on the way, the next owner recovers it as after a crash.
  log_->close([this, done = std::move(done)](const Status&) mutable {
    if (!failed_) save();
    state_->close([this, done = std::move(done)](const Status& closed) mutable {
      if (!closed) fail(closed.error());
      shard_.loop.post([states = failed_ ? subscriptions_.salvage() : subscriptions_.hand_over(),
                        done = std::move(done)]() mutable { done(std::move(states)); });
    });
  });
}

void Partition::fail(const Error& error) {
  if (std::exchange(failed_, true)) return;
  write_log(LogLevel::error, concat(describe(), " is closed until its next use: ", error.message));
  subscriptions_.close_consumers(error);
  if (std::exchange(serving_, false)) shard_.partitions->discard(id_);
}

}  // namespace braid::broker
