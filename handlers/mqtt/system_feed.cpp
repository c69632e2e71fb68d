#include "mqtt/system_feed.h"

#include <utility>

#include "braid/subject.h"

namespace braid::mqtt {

SystemFeed::SystemFeed(const SessionContext& context, const Grants& grants, Outbound& outbound)
    : context_(context),
      grants_(grants),
      outbound_(outbound),
      sent_(context.statistics.add(context.client.identity().space, *this)) {}

SystemFeed::~SystemFeed() { context_.statistics.remove(context_.client.identity().space, *this); }

void SystemFeed::replay(const std::string& filter, const Grant& grant) {
  if (!sent_) {
    early_[filter] = grant;
    return;
  }
  for (const auto& [topic, value] : *sent_) {
    if (filter_matches(filter, topic)) send(topic, value, Match(grant), true);
  }
}

void SystemFeed::on_readings(const ReadingsPtr& readings) {
  if (!sent_) {
    sent_ = readings;
    for (const auto& [filter, grant] : std::exchange(early_, {})) {
      if (grants_.contains(filter)) replay(filter, grant);
    }
    return;
  }
  // A client that is behind gets later values instead.
  if (context_.transport.congested()) return;
  Match match;
  for (const auto& [topic, value] : *readings) {
    if (const auto old = sent_->find(topic); old != sent_->end() && old->second == value) continue;
    grants_.match(topic, false, match);
    if (match.qos) send(topic, value, match, match.retain_as_published);
  }
  sent_ = readings;
}

void SystemFeed::send(std::string_view topic, std::string_view value, const Match& match, bool retain) {
  const Client& client = context_.client;
  if (!client.authorize(Action::consume, {"subject", client.identity().space, topic})) return;
  outbound_.send_value(topic, value, match, retain);
}

}  // namespace braid::mqtt
