#pragma once
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "braid/broker.h"

namespace braid::kafka {

// One attempt to log in, which may take several tokens.
class SaslMechanism {
 public:
  struct Step {
    std::string answer;
    std::optional<Identity> identity;  // Set by the last step.
  };

  virtual ~SaslMechanism() = default;
  // `done` may run before this returns, and never once the mechanism is gone. An error is sent to the
  // client and logged, so it holds nothing of the token.
  virtual void on_token(std::string_view token, Done<Step> done) = 0;
};

std::vector<std::string> sasl_mechanisms();
// Null for one that is not served.
std::unique_ptr<SaslMechanism> start_mechanism(std::string_view name, Broker& broker, const Transport& transport);

// What the connection itself says of the client.
Credentials credentials_of(const Transport& transport);

}  // namespace braid::kafka
