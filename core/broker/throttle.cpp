#include "broker/throttle.h"

#include <algorithm>

#include "braid/text.h"
#include "broker/client_core.h"

namespace braid::broker {

Status Throttle::pay_for_publishing(const Topic& topic, const Allowance& allowance, Traffic::Amount amount) {
  Shard& shard = client_.shard();
  const Duration now = shard.loop.uptime();
  const Duration wait = allowance.debt(now);
  if (wait > shard.commons.options.max_hold || (wait > Duration{0} && shard.hold_buffers.full(topic.name.space))) {
    shard.meters->count_refusal(Quota::rate);
    return Error{Errc::unavailable, concat("the publish rate of topic ", quote(topic.name.full()), " is used up for ",
                                           wait.count(), " ms")};
  }
  if (wait > Duration{0}) {
    shard.rates->wait(topic.name.space, wait,
                      [share = shard.hold_buffers.take(topic.name.space, amount.bytes),
                       release = client_.hold_requests()] { release(); });
  }

  const Duration debt = allowance.spend(amount, now);
  if (debt == Duration{0}) return {};
  extend(publishing_until_, debt, Direction::publish);
  shard.rates->wait(topic.name.space, debt, [this, until = publishing_until_, resume = client_.pause_reading()] {
    if (publishing_until_ == until) publishing_until_ = {};  // The wait may have been cut short.
    resume();
  });
  return {};
}

void Throttle::when_readable(const Topic& topic, const Allowance& allowance, Task task) {
  const Duration debt = allowance.debt(client_.shard().loop.uptime());
  if (debt == Duration{0}) return task();
  extend(reading_until_, debt, Direction::dispatch);
  client_.shard().rates->wait(topic.name.space, debt, std::move(task));
}

void Throttle::pay_for_reading(const Allowance& allowance, Traffic::Amount amount) {
  reading_until_ = std::min(reading_until_, client_.shard().loop.uptime());  // A wait may have been cut short.
  extend(reading_until_, allowance.spend(amount, client_.shard().loop.uptime()), Direction::dispatch);
}

void Throttle::extend(Duration& until, Duration by, Direction direction) {
  const Duration now = client_.shard().loop.uptime();
  const Duration from = std::max(until, now);
  until = std::max(from, now + by);
  client_.shard().meters->count_throttling(direction, (until - from).count());
}

Throttling Throttle::left() const {
  const Duration now = client_.shard().loop.uptime();
  return {std::max(publishing_until_ - now, Duration{0}), std::max(reading_until_ - now, Duration{0})};
}

}  // namespace braid::broker
