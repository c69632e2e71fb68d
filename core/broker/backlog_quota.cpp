#include "broker/backlog_quota.h"

#include <algorithm>

#include "braid/text.h"
#include "broker/meters.h"
#include "broker/partition.h"
#include "broker/shard.h"

namespace braid::broker {
namespace {

constexpr Duration kRetryInterval{50};
constexpr std::size_t kReadBytes = std::size_t{256} << 10;
// A measurement looks at every subscription.
constexpr std::int64_t kSubscriptionsPerMs = 1000;
// So that not every append has to evict.
constexpr double kShareKept = 0.9;

bool is_set(const std::optional<std::int64_t>& limit) { return limit.value_or(-1) > 0; }

BacklogAction action_of(const std::optional<std::int64_t>& stored) {
  return static_cast<BacklogAction>(stored.value_or(0));
}

}  // namespace

bool BacklogQuota::in_play() const {
  return is_set(partition_.policy().backlog_bytes) || is_set(partition_.policy().backlog_ms) || !waiting_.empty();
}

void BacklogQuota::admit(std::int64_t bytes, Callback<void(Status)> decided) {
  Shard& shard = partition_.shard();
  waiting_.push_back({std::move(decided), shard.loop.uptime() + shard.commons.options.max_hold});
  if (waiting_.size() == 1) release();
  if (waiting_.empty()) return;
  waiting_.back().share = shard.hold_buffers.take(partition_.topic()->name.space, bytes);
  if (!may_hold_first()) release();
}

bool BacklogQuota::may_hold_first() const {
  const Shard& shard = partition_.shard();
  return !shard.commons.draining && shard.loop.uptime() < waiting_.front().deadline &&
         !shard.hold_buffers.full(partition_.topic()->name.space);
}

void BacklogQuota::on_append_begun(std::int64_t bytes) {
  bytes_under_way_ += bytes;
  if (most_bytes_) *most_bytes_ += bytes;
}

void BacklogQuota::release() {
  Shard& shard = partition_.shard();
  while (!waiting_.empty() && partition_.serving()) {
    const std::optional<Excess> found = excess();
    if (found && found->holds && may_hold_first()) {
      if (!retry_) retry_ = shard.loop.make_timer([this] { release(); });
      return retry_->arm(kRetryInterval);
    }
    if (found) shard.meters->count_refusal(Quota::backlog);
    const Callback<void(Status)> decided = std::move(waiting_.front().decided);
    waiting_.pop_front();
    decided(found ? Status(found->error) : Status());
  }
}

void BacklogQuota::refuse_all(const Error& reason) {
  for (const Waiting& next : std::exchange(waiting_, {})) next.decided(reason);
}

void BacklogQuota::maintain() {
  most_bytes_.reset();
  if (earliest_entry_.empty()) earliest_time_.reset();
  if (!in_play() || !partition_.serving()) return;
  if (is_set(partition_.policy().backlog_ms)) look_at_oldest();
  waiting_.empty() ? static_cast<void>(excess()) : release();
}

std::optional<BacklogQuota::Excess> BacklogQuota::excess() {
  const TopicPolicy& policy = partition_.policy();
  std::optional<Excess> found;
  const auto note = [&](BacklogAction action, std::int64_t limit, const char* unit) {
    if (found && !found->holds) return;
    found = Excess{{Errc::over_quota,
                    concat("a subscription's backlog in ", partition_.describe(), " is at its quota of ", limit, unit)},
                   action == BacklogAction::hold};
  };
  if (is_set(policy.backlog_bytes) && over_size()) {
    const BacklogAction action = action_of(policy.backlog_bytes_action);
    action == BacklogAction::evict ? evict_by_size() : note(action, *policy.backlog_bytes, " bytes");
  }
  const BacklogAction on_age = action_of(policy.backlog_ms_action);
  if (is_set(policy.backlog_ms) && on_age != BacklogAction::evict && over_age())
    note(on_age, *policy.backlog_ms, " ms");
  return found;
}

bool BacklogQuota::may_measure() {
  const Duration now = partition_.shard().loop.uptime();
  if (now < next_measurement_) return false;
  next_measurement_ = now + Duration{std::ssize(partition_.subscriptions().all()) / kSubscriptionsPerMs};
  return true;
}

// kEndlessOffset if no subscription holds anything back.
Offset BacklogQuota::oldest_waiting() const {
  return std::max(partition_.subscriptions().pinned(), partition_.log().status().start);
}

std::int64_t BacklogQuota::bytes_from(Offset offset) const {
  double bytes = 0;
  for (const log::LedgerSummary& ledger : partition_.log().ledgers()) {
    if (ledger.offsets.end <= offset || ledger.offsets.empty()) continue;
    const std::int64_t records = ledger.offsets.end - std::max(ledger.offsets.begin, offset);
    bytes +=
        static_cast<double>(ledger.bytes) * static_cast<double>(records) / static_cast<double>(ledger.offsets.size());
  }
  return static_cast<std::int64_t>(bytes);
}

bool BacklogQuota::over_size() {
  const std::int64_t limit = partition_.policy().backlog_bytes.value_or(0);
  if (!most_bytes_ || (*most_bytes_ >= limit && may_measure())) {
    const Offset oldest = oldest_waiting();
    // What is under way may yet match a filter, so it stays in the bound.
    most_bytes_ = bytes_from(oldest) + bytes_under_way_;
    if (oldest == kEndlessOffset) return false;
  }
  return *most_bytes_ >= limit;
}

void BacklogQuota::evict_by_size() {
  double room = static_cast<double>(partition_.policy().backlog_bytes.value_or(0)) * kShareKept -
                static_cast<double>(bytes_under_way_);
  Offset cut = partition_.log().status().end;
  const std::vector<log::LedgerSummary> ledgers = partition_.log().ledgers();
  for (auto ledger = ledgers.rbegin(); ledger != ledgers.rend() && room > 0; ++ledger) {
    const double share = std::min(room / std::max(static_cast<double>(ledger->bytes), 1.0), 1.0);
    cut = ledger->offsets.end - static_cast<std::int64_t>(share * static_cast<double>(ledger->offsets.size()));
    room -= static_cast<double>(ledger->bytes);
  }
  evict_below(cut);
  most_bytes_.reset();
}

void BacklogQuota::evict_below(Offset offset) {
  const OffsetRange window{partition_.log().status().start, offset};
  for (const auto& [key, subscription] : partition_.subscriptions().all()) {
    if (subscription->pinned() < offset) subscription->skip(window, kEndlessOffset, Drop::evicted);
  }
}

// While the oldest entry is being read, the last verdict stands.
bool BacklogQuota::over_age() {
  const auto too_old = [this] {
    return !earliest_time_ ||
           partition_.shard().loop.now() - *earliest_time_ >= partition_.policy().backlog_ms.value_or(0);
  };
  if (too_old() && may_measure()) look_at_oldest();
  if (!reading_) over_age_ = earliest_time_ && too_old();
  return over_age_;
}

void BacklogQuota::look_at_oldest() {
  if (reading_ || !partition_.serving()) return;
  const Offset oldest = oldest_waiting();
  if (oldest >= partition_.log().status().end) {
    earliest_time_ = partition_.shard().loop.now();
    earliest_entry_ = {};
    return;
  }
  const bool evicts = action_of(partition_.policy().backlog_ms_action) == BacklogAction::evict;
  if (!evicts) {
    if (oldest >= earliest_entry_.begin && oldest < earliest_entry_.end) return;
    if (const EntryPtr entry = partition_.log().cached(oldest)) return take_in({entry});
  }
  reading_ = true;
  partition_.log().read(oldest, evicts ? kReadBytes : 1, [this](const Result<std::vector<EntryPtr>>& entries) {
    reading_ = false;
    earliest_time_.reset();
    earliest_entry_ = {};
    if (entries && !entries->empty() && partition_.serving()) take_in(*entries);
  });
}

void BacklogQuota::take_in(const std::vector<EntryPtr>& entries) {
  earliest_time_ = entries.front()->append_time;
  earliest_entry_ = entries.front()->offsets();
  const TopicPolicy& policy = partition_.policy();
  if (!is_set(policy.backlog_ms) || action_of(policy.backlog_ms_action) != BacklogAction::evict) return;

  const Timestamp cutoff = partition_.shard().loop.now() - policy.backlog_ms.value_or(0);
  Offset cut = 0;
  for (auto entry = entries.begin(); entry != entries.end() && (*entry)->append_time <= cutoff; ++entry) {
    cut = (*entry)->end_offset();
  }
  if (cut == 0) return;
  for (const log::LedgerSummary& ledger : partition_.log().ledgers()) {
    if (ledger.last_append_time > cutoff) break;
    cut = std::max(cut, ledger.offsets.end);
  }
  evict_below(cut);
  // An open transaction stops the eviction short of the cut.
  if (cut >= entries.back()->end_offset() && oldest_waiting() >= cut) look_at_oldest();
}

}  // namespace braid::broker
