#pragma once
#include <memory>
#include <string>
#include <string_view>

#include "braid/authenticator.h"
#include "braid/broker.h"
#include "mqtt/packets.h"

namespace braid::mqtt {

// MQTT 5's enhanced authentication on one connection: the exchange that CONNECT begins, and any later ones.
class ScramLogin {
 public:
  struct Step {
    std::string properties;            // For the AUTH or CONNACK that answers the client.
    std::optional<Identity> identity;  // Set once the exchange has succeeded.
  };

  // Throws a Violation for a method that is not SCRAM's. Reading pauses while a message is checked.
  ScramLogin(Broker& broker, Transport& transport, std::string method, Done<Step> on_step);

  // `on_step` may run before these return.
  void begin(std::optional<std::string_view> data);
  // Throws a Violation.
  void on_auth(const Auth& packet);

 private:
  void check(std::string_view data);
  std::string properties_with(std::string_view data) const;

  Broker& broker_;
  Transport& transport_;
  std::string method_;
  ScramHash hash_;
  Done<Step> on_step_;
  std::unique_ptr<ScramExchange> exchange_;
  bool under_way_ = false;
};

}  // namespace braid::mqtt
