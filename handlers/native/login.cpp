#include "native/login.h"

#include <algorithm>
#include <utility>

#include "braid/authenticator.h"

namespace braid::native {
namespace {

// The client is asked this long before its credentials expire, and again whenever half of what is left has passed.
constexpr Duration kRefreshLead = std::chrono::minutes(1);
constexpr Duration kShortestRefreshDelay{100};

// As in Pulsar, the data of a method that the broker does not know count as no credentials.
Credentials credentials_of(std::string_view method, std::string_view data) {
  if (method != "token" && method != "basic") return {};
  const std::size_t colon = data.find(':');
  if (method != "basic" || colon == std::string_view::npos) return {.secret = std::string(data)};
  return {std::string(data.substr(0, colon)), std::string(data.substr(colon + 1))};
}

Refusal login_refusal(const Error& error) {
  return error.code == Errc::denied ? Refusal{ServerError::authentication, error.message} : refusal_for(error);
}

}  // namespace

void Login::on_connect(const Fields& command) {
  using F = field::Connect;
  // The proxy's clients would all get the proxy's rights.
  if (!command.text_or_empty(F::kOriginalPrincipal).empty() && link_.broker.authenticator().secured()) {
    return refuse(refusal_for(unsupported("logins on behalf of another user, as Pulsar's proxy makes them")));
  }
  client_version_ = command.text(F::kClientVersion);
  method_ = command.text_or_empty(F::kAuthMethod);
  refreshes_ = Fields(command.text_or_empty(F::kFeatures)).flag(field::Features::kAuthRefresh, false);
  check(method_, command.text_or_empty(F::kAuthData), &Login::admit);
}

void Login::on_auth_response(const Fields& command) {
  const Fields response(command.text_or_empty(field::Auth::kData));
  check(method_, response.text_or_empty(field::AuthData::kBytes), &Login::renew);
}

void Login::check(std::string_view method, std::string_view data, void (Login::*accepted)(Identity)) {
  Credentials credentials = credentials_of(method, data);
  credentials.certified_name = link_.transport.facts().certified_name;
  credentials.host = link_.transport.peer().host;
  checking_.emplace(link_.transport);
  link_.broker.authenticate(std::move(credentials), lifetime_.guard([this, accepted](Result<Identity> identity) {
    if (identity) return (this->*accepted)(std::move(*identity));
    link_.replies.error(kNoRequest, login_refusal(identity.error()));
    // With no reason, since the core logs refused logins, and at a bounded rate.
    link_.transport.close({});
  }));
}

void Login::admit(Identity identity) {
  const Timestamp expires_at = identity.expires_at;
  link_.client = link_.broker.connect(std::move(identity), &link_.transport);
  const auto on_evicted = [this](const Error& why) { refuse(login_refusal(why)); };
  const Status admitted = link_.client->admit({std::move(client_version_), on_evicted});
  if (!admitted) return refuse(refusal_for(admitted.error()));
  link_.replies.connected(link_.traits.protocol_version, link_.options.max_message_bytes);
  checking_.reset();
  plan_refresh(expires_at);
}

void Login::renew(Identity identity) {
  if (identity.user != link_.client->identity().user) {
    return refuse({ServerError::authentication, "a connection cannot change its user"});
  }
  link_.client->renew(identity.expires_at);
  checking_.reset();
  plan_refresh(identity.expires_at);
}

void Login::plan_refresh(Timestamp expires_at) {
  refresh_.reset();
  if (expires_at == 0 || !refreshes_) return;
  const Duration left(expires_at - link_.broker.loop().now());
  refresh_ = link_.broker.loop().make_timer(
      [this] { link_.replies.ask_for_credentials(link_.traits.protocol_version, method_); });
  refresh_->arm(std::max({left - kRefreshLead, left / 2, kShortestRefreshDelay}));
}

void Login::refuse(const Refusal& refusal) {
  // Commands that came with this one must not be read.
  if (!checking_) checking_.emplace(link_.transport);
  link_.replies.error(kNoRequest, refusal);
  link_.transport.close(refusal.message);
}

}  // namespace braid::native
