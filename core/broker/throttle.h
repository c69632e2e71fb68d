#pragma once
#include "braid/client.h"
#include "broker/rates.h"

namespace braid::broker {

class ClientCore;

// Makes one client keep to the rates. What it sends is taken at once and paid for afterwards, by not reading from it;
// but while others have left a debt, its appends wait for that too, so that connecting again gains nothing.
class Throttle {
 public:
  explicit Throttle(ClientCore& client) : client_(client) {}

  // Before the records are sent. Fails as unavailable if they would have to wait too long, or too many do.
  Status pay_for_publishing(const Topic& topic, const Allowance& allowance, Traffic::Amount amount);
  // Runs `task` once the present debt is paid, so perhaps at once.
  void when_readable(const Topic& topic, const Allowance& allowance, Task task);
  void pay_for_reading(const Allowance& allowance, Traffic::Amount amount);

  Throttling left() const;

 private:
  void extend(Duration& until, Duration by, Direction direction);

  ClientCore& client_;
  Duration publishing_until_{0};
  Duration reading_until_{0};
};

}  // namespace braid::broker
