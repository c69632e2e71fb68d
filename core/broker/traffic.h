#pragma once
#include <cstdint>
#include <initializer_list>

#include "braid/types.h"

namespace braid::broker {

// Counts records and their bytes since the partition was loaded, and how fast they came of late.
class Traffic {
 public:
  struct Amount {
    std::int64_t records = 0;
    std::int64_t bytes = 0;
  };
  static constexpr Timestamp kPeriodMs = 10'000;

  void add(Amount amount, Timestamp now) {
    if (const std::int64_t period = now / kPeriodMs; period != period_) {
      previous_ = last_period(now);
      current_ = {};
      period_ = period;
    }
    for (Amount* sum : {&total_, &current_}) *sum = {sum->records + amount.records, sum->bytes + amount.bytes};
  }

  const Amount& total() const { return total_; }
  // What came in the last period that has ended.
  Amount last_period(Timestamp now) const {
    const std::int64_t since = now / kPeriodMs - period_;
    if (since == 0) return previous_;
    return since == 1 ? current_ : Amount{};
  }

 private:
  Amount total_;
  Amount current_;
  Amount previous_;
  std::int64_t period_ = 0;
};

}  // namespace braid::broker
