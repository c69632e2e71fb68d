#pragma once
#include <span>
#include <string>
#include <string_view>
#include <utility>

#include "amqp/forwarding/forwarder.h"
#include "amqp/owners.h"
#include "amqp/vhost.h"

namespace braid::amqp {

// A Forwarder that sends messages through exchanges, to wherever a channel's publish would go.
class Republisher : public Forwarder {
 protected:
  Republisher(Broker& broker, const Vhost& vhost, Options options)
      : Forwarder(broker, std::move(options)), vhost_(vhost), owners_(broker, vhost.space()) {}

  const Vhost& vhost() const { return vhost_; }
  Owners& owners() { return owners_; }
  // Call these in turn from forward(). The route may be narrowed in between.
  Route& route(const Exchange& exchange, std::span<const std::string_view> keys, const Record& record, bool past_delay);
  void publish(const Exchange& exchange, const Record& record);
  // Or else call this, to reach only the queues and delayed exchanges of a route.
  void copy_along(const Route& route, const Record& record, bool bridged);

 private:
  Done<> pause_until_made();

  const Vhost& vhost_;
  Owners owners_;
  Route route_;
  std::string subject_;
  std::string scratch_;
  bool denied_ = false;  // The topic that the present record paused for cannot be made.
};

}  // namespace braid::amqp
