#include "mqtt/scram_login.h"

#include <utility>

namespace braid::mqtt {
namespace {

ScramHash hash_of(std::string_view method) {
  if (method == "SCRAM-SHA-256") return ScramHash::sha256;
  if (method == "SCRAM-SHA-512") return ScramHash::sha512;
  violate(Reason::bad_authentication_method, "the Authentication Method ", quote(method),
          " is not supported; use SCRAM-SHA-256 or SCRAM-SHA-512");
}

}  // namespace

ScramLogin::ScramLogin(Broker& broker, Transport& transport, std::string method, Done<Step> on_step)
    : broker_(broker),
      transport_(transport),
      method_(std::move(method)),
      hash_(hash_of(method_)),
      on_step_(std::move(on_step)) {}

void ScramLogin::begin(std::optional<std::string_view> data) {
  exchange_ = broker_.authenticator().start_scram(hash_, transport_.peer().host);
  under_way_ = true;
  // In SCRAM the client speaks first, so one that has not is asked to.
  data ? check(*data) : on_step_(Step{properties_with({})});
}

void ScramLogin::on_auth(const Auth& packet) {
  if (packet.method != method_) {
    violate(Reason::protocol_error, "AUTH must name the Authentication Method of CONNECT, which is ", method_);
  }
  if (under_way_ != (packet.reason == Reason::continue_authentication)) {
    violate(Reason::protocol_error, under_way_ ? "AUTH begins an exchange while one is under way"
                                               : "AUTH continues an exchange, but none is under way");
  }
  under_way_ ? check(packet.data.value_or("")) : begin(packet.data);
}

void ScramLogin::check(std::string_view data) {
  transport_.pause_reading();
  exchange_->step(data, [this](Result<ScramStep> step) {
    transport_.resume_reading();
    under_way_ = step && !step->identity;
    if (!step) return on_step_(step.error());
    if (step->reply.size() > kMaxFieldBytes) return on_step_(Error{Errc::denied, "the SCRAM nonce is too long"});
    on_step_(Step{properties_with(step->reply), std::move(step->identity)});
  });
}

std::string ScramLogin::properties_with(std::string_view data) const {
  std::string properties;
  PropertyWriter writer(properties);
  writer.field(Property::authentication_method, method_);
  if (!data.empty()) writer.field(Property::authentication_data, data);
  return properties;
}

}  // namespace braid::mqtt
