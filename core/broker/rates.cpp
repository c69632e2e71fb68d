#include "broker/rates.h"

#include <algorithm>

#include "broker/namespaces.h"
#include "broker/quota_fields.h"
#include "broker/shard.h"
#include "broker/stored_form.h"

namespace braid::broker {
namespace {

using std::chrono::nanoseconds;

constexpr nanoseconds kSavings = std::chrono::seconds(1);
// What may go through at once. A longer one makes bursts that other tenants feel.
constexpr Duration kLeastWait{2};
constexpr std::int64_t kPortionsPerSecond = 10;
// Keeps sums of costs far from overflowing.
constexpr double kLongestCostSeconds = 365 * 24 * 3600;

Duration time_until(std::int64_t moment_ns, Duration now) {
  return std::max(std::chrono::ceil<Duration>(nanoseconds(moment_ns) - now), Duration{0});
}

Duration worth_waiting(Duration debt) { return debt < kLeastWait ? Duration{0} : debt; }

// No namespace has such a name.
std::string holder_of(const Topic& topic) { return concat('#', bytes_of(topic.id)); }

}  // namespace

Duration Account::debt(std::int64_t per_second, Duration now) const {
  return per_second == per_second_ ? time_until(paid_until_ns_, now) : Duration{0};
}

Duration Account::spend(std::int64_t amount, std::int64_t per_second, Duration now) {
  const std::int64_t earliest = (now - kSavings).count();
  if (per_second_ != per_second && per_second_.exchange(per_second) != per_second) paid_until_ns_ = earliest;
  const double seconds = std::min(static_cast<double>(amount) / static_cast<double>(per_second), kLongestCostSeconds);
  const std::int64_t cost = std::chrono::round<nanoseconds>(std::chrono::duration<double>(seconds)).count();
  std::int64_t before = paid_until_ns_;
  while (!paid_until_ns_.compare_exchange_weak(before, std::max(before, earliest) + cost)) {
  }
  return time_until(std::max(before, earliest) + cost, now);
}

Duration Allowance::debt(Duration now) const {
  const auto of = [now](const Rate& rate) {
    return rate.account == nullptr ? Duration{0} : rate.account->debt(rate.per_second, now);
  };
  return worth_waiting(std::max(of(records_), of(bytes_)));
}

Duration Allowance::spend(Traffic::Amount amount, Duration now) const {
  const auto from = [now](const Rate& rate, std::int64_t part) {
    return rate.account == nullptr ? Duration{0} : rate.account->spend(part, rate.per_second, now);
  };
  return worth_waiting(std::max(from(records_, amount.records), from(bytes_, amount.bytes)));
}

std::int64_t Allowance::portion_of(Traffic::Amount amount) const {
  std::int64_t records = amount.records;
  if (records_.account != nullptr) records = std::min(records, records_.per_second / kPortionsPerSecond);
  if (bytes_.account != nullptr && amount.records > 0) {
    const std::int64_t record_bytes = std::max<std::int64_t>(amount.bytes / amount.records, 1);
    records = std::min(records, bytes_.per_second / kPortionsPerSecond / record_bytes);
  }
  return std::max<std::int64_t>(records, 1);
}

std::shared_ptr<Accounts> Bank::accounts_of(const std::string& holder) {
  const std::scoped_lock lock(mutex_);
  if (accounts_.size() > 2 * size_after_pruning_) {
    std::erase_if(accounts_, [](const auto& entry) { return entry.second.expired(); });
    size_after_pruning_ = accounts_.size();
  }
  std::weak_ptr<Accounts>& known = accounts_[holder];
  std::shared_ptr<Accounts> accounts = known.lock();
  if (!accounts) known = accounts = std::make_shared<Accounts>();
  return accounts;
}

Allowance Rates::allowance(const Topic& topic, Direction direction) {
  const NamespacePolicy& inherited = shard_.namespaces->policy_of(topic.name.space);
  const auto rate = [&](std::size_t field) {
    const std::optional<std::int64_t>& own = topic.policy.*kRateFields<TopicPolicy>[field];
    const std::int64_t per_second = own.value_or((inherited.*kRateFields<NamespacePolicy>[field]).value_or(-1));
    if (per_second <= 0) return Allowance::Rate{};
    Accounts& accounts = own ? accounts_of(holder_of(topic)) : accounts_of(topic.name.space);
    return Allowance::Rate{&accounts[field], per_second};
  };
  const std::size_t first = direction == Direction::publish ? 0 : 2;
  return {rate(first), rate(first + 1)};
}

Accounts& Rates::accounts_of(const std::string& holder) {
  std::shared_ptr<Accounts>& accounts = accounts_[holder];
  if (!accounts) accounts = shard_.commons.bank->accounts_of(holder);
  return *accounts;
}

void Rates::wait(std::string space, Duration delay, Task task) {
  if (shard_.commons.draining) delay = Duration{0};
  const auto added = waiters_.emplace(shard_.loop.uptime() + delay, Waiter{std::move(space), std::move(task)});
  if (added == waiters_.begin()) arm();
}

// The accounts go in a later turn, since an Allowance of this one may point to them.
void Rates::on_namespace_changed(const std::string& space) {
  shard_.loop.post([gone = accounts_.extract(space)] {});
  end_waits_in(space);
}

void Rates::on_topic_changed(const Topic& old) {
  shard_.loop.post([gone = accounts_.extract(holder_of(old))] {});
  end_waits_in(old.name.space);
}

void Rates::end_waits_in(std::optional<std::string_view> space) {
  const Duration now = shard_.loop.uptime();
  for (auto next = waiters_.upper_bound(now); next != waiters_.end();) {
    const auto at = next++;
    if (space && at->second.space != *space) continue;
    auto waiter = waiters_.extract(at);
    waiter.key() = now;
    waiters_.insert(std::move(waiter));
  }
  arm();
}

void Rates::arm() {
  if (waiters_.empty()) return;
  if (!timer_) timer_ = shard_.loop.make_timer([this] { run_due(); });
  timer_->arm(waiters_.begin()->first - shard_.loop.uptime());
}

void Rates::run_due() {
  const Duration now = shard_.loop.uptime();
  while (!waiters_.empty() && waiters_.begin()->first <= now) waiters_.extract(waiters_.begin()).mapped().task();
  arm();
}

}  // namespace braid::broker
