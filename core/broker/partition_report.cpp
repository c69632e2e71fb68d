#include "broker/partition_report.h"

#include <algorithm>
#include <set>

#include "braid/bytes.h"
#include "braid/text.h"
#include "broker/partition.h"
#include "broker/shard.h"
#include "broker/subscribers.h"

namespace braid::broker {
namespace {

Flow flow_of(const Traffic& traffic, Timestamp now) {
  constexpr double kPeriodSeconds = Traffic::kPeriodMs / 1000.0;
  const Traffic::Amount recent = traffic.last_period(now);
  return {traffic.total().records, traffic.total().bytes, static_cast<double>(recent.records) / kPeriodSeconds,
          static_cast<double>(recent.bytes) / kPeriodSeconds};
}

std::string_view handler_of(const Shard& shard, const Subscriber& subscriber) {
  for (const auto& [handler, listeners] : shard.commons.listeners) {
    if (shard.subscribers->find(Subscribers::key(handler, subscriber.space, subscriber.name)) == &subscriber) {
      return handler;
    }
  }
  return {};
}

void add_named_consumers(const SubscriptionState& state, Timestamp now, SubscriptionReport& report) {
  const Roster& roster = state.roster;
  if (!roster.members().empty()) report.sharing = roster.sharing();
  for (const Member& member : roster.members()) {
    const auto held = state.held.find(member.id);
    report.consumers.push_back({.name = member.name,
                                .handler = member.handler,
                                .address = member.address,
                                .since = member.since,
                                .credit = member.credit,
                                .held = held == state.held.end() ? 0 : held->second.size(),
                                .sent = flow_of(member.sent, now),
                                .active = roster.sharing() == Sharing::exclusive || member.id == state.active});
  }
  // Those that pull are no members, and neither are those that have stopped but still hold records.
  if (state.held.size() <= roster.members().size()) return;
  std::set<ConsumerId> members;
  for (const Member& member : roster.members()) members.insert(member.id);
  for (const auto& [consumer, held] : state.held) {
    if (!members.contains(consumer)) report.consumers.push_back({.held = held.size()});
  }
}

SubscriptionReport report_on(const Subscription& subscription, const PartitionReport& partition, Timestamp now) {
  const SubscriptionState& state = subscription.state();
  const SubscriptionStatus status = subscription.status();
  const OffsetSet& unacknowledged = state.cursor.unacknowledged();
  SubscriptionReport report{.persistence = state.persistence,
                            .backlog = unacknowledged.count_within({partition.status.start, partition.status.end}),
                            .held = status.held,
                            .delayed = status.delayed,
                            .expired = state.expired,
                            .holes = std::max<std::int64_t>(std::ssize(unacknowledged.ranges()) - 1, 0),
                            .first_unacknowledged = status.first_unacknowledged,
                            .sent = flow_of(state.sent, now)};
  for (const LedgerReport& ledger : partition.ledgers) {
    const OffsetRange kept{std::max(ledger.offsets.begin, partition.status.start), ledger.offsets.end};
    report.backlog_bytes += ledger.bytes_of(unacknowledged.count_within(kept));
  }
  return report;
}

ViewState state_of(const CompactedView& view) {
  if (view.state() == CompactedView::State::never_built) return ViewState::never_built;
  return view.state() == CompactedView::State::built ? ViewState::built : ViewState::building;
}

}  // namespace

PartitionReport report_on(Partition& partition) {
  const Shard& shard = partition.shard();
  const Timestamp now = shard.loop.now();
  PartitionReport report{.status = partition.status(),
                         .appended = flow_of(partition.traffic(), now),
                         .compacted_view = state_of(partition.compacted_view())};
  for (const log::LedgerSummary& ledger : partition.log().ledgers()) {
    report.ledgers.push_back({ledger.offsets, ledger.bytes, ledger.last_append_time});
  }
  for (const auto& [key, subscription] : partition.subscriptions().all()) {
    ByteReader rest(std::string_view(key).substr(1));
    if (key.front() == 's') {
      SubscriptionReport& named = report.subscriptions.emplace_back(report_on(*subscription, report, now));
      named.name = rest.sized();
      add_named_consumers(subscription->state(), now, named);
    } else if (key.front() == 'm') {
      const Subscriber* subscriber = shard.subscribers->find(rest.read<std::uint64_t>());
      if (subscriber == nullptr) continue;
      const std::string handler(handler_of(shard, *subscriber));
      SubscriptionReport& matched = report.subscriptions.emplace_back(report_on(*subscription, report, now));
      matched.name = concat(handler, kSubscriberInfix, subscriber->name);
      matched.holes = 0;  // What lies between its ranges never matched.
      matched.consumers.assign(subscriber->roster.members().size(), {.handler = handler});
    }
  }
  return report;
}

std::string reported_subscriber_key(std::string_view space, std::string_view name) {
  const std::size_t infix = name.find(kSubscriberInfix);
  if (infix == std::string_view::npos) return {};
  return Subscribers::key(name.substr(0, infix), space, name.substr(infix + kSubscriberInfix.size()));
}

Subscription* find_reported(Partition& partition, std::string_view name) {
  if (Subscription* named = partition.subscriptions().find(SubscriptionSet::key_for_name(name))) return named;
  const Subscriber* subscriber =
      partition.shard().subscribers->find(reported_subscriber_key(partition.topic()->name.space, name));
  if (subscriber == nullptr) return nullptr;
  return partition.subscriptions().find(SubscriptionSet::key_for_subscriber(subscriber->id));
}

}  // namespace braid::broker
