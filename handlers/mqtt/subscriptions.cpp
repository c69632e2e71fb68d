#include "mqtt/subscriptions.h"

#include <algorithm>
#include <utility>

#include "braid/text.h"
#include "mqtt/replay_start.h"

namespace braid::mqtt {
namespace {

// Each has a consumer, which every batch of the connection visits.
constexpr std::size_t kMaxShares = 1000;

std::string share_key(std::string_view filter) { return concat(static_cast<char>(StateKind::share), filter); }

// A message that went to a member who may not read it would be lost to the others.
Status may_join(const Client& client, std::string_view shared) {
  const std::string& space = client.identity().space;
  const std::string_view filter = filter_of_share(shared).value_or("");
  if (!client.authorize(Action::consume, {"whole-filter", space, filter})) {
    return Error{Errc::denied, concat("user ", quote(client.identity().user), " may not consume all of ", quote(filter),
                                      ", as a shared subscription needs")};
  }
  return client.authorize(Action::consume, {kGroupKind, space, shared});
}

Error unknown_format(std::string_view filter) {
  return {Errc::unsupported, concat("its filter ", quote(filter), " is stored in an unknown format")};
}

}  // namespace

Status Subscriptions::restore(const std::vector<StateItem>& state) {
  for (const Filter& filter : context_.client.filters_of(context_.name)) {
    const std::optional<Grant> grant = parse_grant(filter.options);
    if (!grant) return unknown_format(filter.text);
    grants_.set(filter.text, *grant);
  }
  for (const StateItem& item : state) {
    if (!item.key.starts_with(static_cast<char>(StateKind::share))) continue;
    const std::optional<Grant> grant = parse_grant(item.value);
    if (!grant) return unknown_format(item.key.substr(1));
    shares_[item.key.substr(1)] = {*grant};
  }
  return {};
}

void Subscriptions::rejoin() {
  change_ = std::make_unique<Change>();
  for (const auto& [filter, share] : shares_) {
    if (may_join(context_.client, filter)) change_->joining[filter] = share.grant;
  }
  join_groups();
}

void Subscriptions::start(FilterRequest request) {
  change_ = std::make_unique<Change>();
  const FilterRequest& kept = change_->request.emplace(std::move(request));
  kept.subscribe ? plan_subscribe(kept) : plan_unsubscribe(kept);
  if (context_.writer.version() == Version::v3_1 && std::ranges::any_of(change_->outcomes, is_failure)) {
    return abandon({Errc::denied, concat(change_->explanation, ", and MQTT 3.1 has no answer that says so")});
  }
  outbound_.pause();
  // First, since the core keeps no QoS 0 match for a subscriber without a consumer.
  if (kept.subscribe) outbound_.start();
  // An acknowledgement that came later would take a record out of the replay.
  if (change_->rewind) {
    change_->when_quiet = &Subscriptions::prepare_rewind;
  } else {
    change_filters();
  }
}

void Subscriptions::plan_subscribe(const FilterRequest& request) {
  const Result<std::optional<Rewind>> rewind = parse_replay_start(request);
  if (!rewind) {
    change_->outcomes.assign(request.items.size(), refuse(reason_for(rewind.error()), rewind.error().message));
    return;
  }
  change_->rewind = *rewind;
  std::size_t count = grants_.size() + shares_.size();
  std::size_t shares = shares_.size();
  for (const auto& [filter, asked, retained] : request.items) {
    const bool shared = is_shared_filter(filter);
    ByFilter& planned = shared ? change_->joining : change_->added;
    const bool is_new = !has(filter) && !planned.contains(filter);
    Reason& outcome = change_->outcomes.emplace_back(judge(filter));
    if (is_failure(outcome)) continue;
    if (is_new && count >= context_.options.max_subscriptions) {
      outcome = refuse(Reason::quota_exceeded, concat(quote(filter), " is past mqtt.max_subscriptions"));
    } else if (is_new && shared && shares >= kMaxShares) {
      outcome = refuse(Reason::quota_exceeded, concat("a session can have ", kMaxShares, " shared subscriptions"));
    } else {
      outcome = static_cast<Reason>(asked.qos);
      count += is_new ? 1 : 0;
      shares += is_new && shared ? 1 : 0;
      Grant& grant = planned[filter] = asked;
      grant.positions = change_->rewind.has_value();
      const bool replays = retained == RetainHandling::always || (retained == RetainHandling::if_new && is_new);
      if (replays && !shared) (is_system_name(filter) ? change_->system_replays : change_->unsearched)[filter] = grant;
    }
  }
}

Reason Subscriptions::judge(const std::string& filter) {
  const bool shared = is_shared_filter(filter);
  const std::optional<std::string_view> plain = shared ? filter_of_share(filter) : filter;
  if (!plain || (shared && filter.size() > kMaxSharedFilterBytes)) {
    return refuse(Reason::bad_filter,
                  concat(quote(filter), " is not $share/NAME/FILTER of up to ", kMaxSharedFilterBytes, " bytes"));
  }
  if (shared && is_system_name(*plain)) return refuse(Reason::sharing_unsupported, "$SYS/ cannot be shared");
  if (change_->rewind && (shared || is_system_name(filter))) {
    return refuse(Reason::implementation_specific, "neither a shared subscription nor $SYS/ can be replayed");
  }
  const Client& client = context_.client;
  const Status allowed = shared ? may_join(client, filter)
                                : client.authorize(Action::consume, {"filter", client.identity().space, filter});
  return allowed ? Reason::success : refuse(Reason::not_authorized, allowed.error().message);
}

Reason Subscriptions::refuse(Reason reason, std::string_view explanation) {
  if (change_->explanation.empty()) change_->explanation = explanation;
  return reason;
}

void Subscriptions::plan_unsubscribe(const FilterRequest& request) {
  for (const FilterRequest::Item& item : request.items) {
    std::set<std::string>& planned = is_shared_filter(item.filter) ? change_->leaving : change_->removed;
    const bool found = has(item.filter) && planned.insert(item.filter).second;
    change_->outcomes.push_back(found ? Reason::success : Reason::no_subscription);
  }
}

void Subscriptions::prepare_rewind() {
  outbound_.expect_rewind();
  change_->when_quiet = &Subscriptions::change_filters;
}

void Subscriptions::change_filters() {
  if (change_->added.empty() && change_->removed.empty()) return note_shares();
  FilterChange change{.subscriber = context_.name,
                      .durable = context_.persistent,
                      .max_backlog = context_.options.max_backlog,
                      .remove = {change_->removed.begin(), change_->removed.end()}};
  const std::optional<Rewind>& rewind = change_->rewind;
  for (const auto& [filter, grant] : change_->added) {
    change.add.push_back({filter, context_.persistent && grant.qos != Qos::at_most_once, encode(grant)});
    if (rewind) change.rewinds.push_back({filter, rewind->offset, rewind->time});
  }
  context_.client.change_filters(std::move(change), [this](const Status& outcome) {
    on_filters_changed(outcome);
    context_.coordinator.proceed();
  });
}

void Subscriptions::on_filters_changed(const Status& outcome) {
  if (outcome.is(Errc::moved)) return change_filters();
  if (!outcome) {
    if (!change_->rewind || is_passing(outcome.error().code)) return abandon(outcome.error());
    return refuse_added(outcome.error());
  }
  for (const std::string& filter : change_->removed) grants_.erase(filter);
  for (const auto& [filter, grant] : change_->added) grants_.set(filter, grant);
  note_shares();
}

void Subscriptions::refuse_added(const Error& error) {
  for (Reason& outcome : change_->outcomes) {
    if (!is_failure(outcome)) outcome = refuse(reason_for(error), concat("cannot replay: ", error.message));
  }
  finish();
}

void Subscriptions::note_shares() {
  if (change_->joining.empty() && change_->leaving.empty()) return search_retained();
  for (const auto& [filter, grant] : change_->joining) change_->unsaved.push_back({share_key(filter), encode(grant)});
  for (const std::string& filter : change_->leaving) outbound_.leave(shares_.at(filter).group);
  // A group asks only its members for their claims, so the core must have heard of all.
  change_->when_quiet = change_->leaving.empty() ? &Subscriptions::join_groups : &Subscriptions::leave_groups;
}

void Subscriptions::join_groups() {
  if (change_->joining.empty()) return search_retained();
  const auto& [filter, grant] = *change_->joining.begin();
  call_group(filter, grant.qos, [this](const Result<std::string>& answer) {
    const auto joined = change_->joining.extract(change_->joining.begin());
    // A session whose user has lost the right to a group can still be resumed.
    if (!answer && (change_->request || !answer.is(Errc::denied))) return abandon(answer.error());
    if (answer) {
      const GroupId group = parse_group_id(*answer);
      shares_[joined.key()] = {joined.mapped(), group};
      outbound_.join(group, group_name(joined.key(), group), joined.mapped());
    }
    join_groups();
  });
}

void Subscriptions::leave_groups() {
  if (change_->leaving.empty()) {
    change_->when_quiet = &Subscriptions::finish;
    return;
  }
  call_group(*change_->leaving.begin(), std::nullopt, [this](const Result<std::string>& answer) {
    if (!answer) return abandon(answer.error());
    const auto left = change_->leaving.extract(change_->leaving.begin());
    shares_.erase(left.value());
    change_->unsaved.push_back({share_key(left.value())});
    leave_groups();
  });
}

void Subscriptions::call_group(const std::string& filter, std::optional<Qos> joining, Done<std::string> done) {
  const GroupCall call{.member = context_.name,
                       .identity = context_.client.identity(),
                       .join = joining.has_value(),
                       .keeps_messages = context_.persistent && joining > Qos::at_most_once};
  auto on_answer = [this, done = std::move(done)](Result<std::string> answer) {
    done(std::move(answer));
    context_.coordinator.proceed();
  };
  change_->call = std::make_unique<HomeCall>(context_.broker.loop(), context_.client, kGroupKind, filter, encode(call),
                                             std::move(on_answer));
}

// One filter at a time, since thousands of them can match the same messages.
void Subscriptions::search_retained() {
  if (change_->unsearched.empty()) return finish();
  if (static_cast<std::int64_t>(change_->replays.size()) > context_.options.max_backlog) {
    return abandon(
        {Errc::limit_reached, "the filters of one SUBSCRIBE match more than mqtt.max_backlog retained messages"});
  }
  context_.client.find_retained(change_->unsearched.begin()->first, [this](Result<std::vector<Retained>> found) {
    if (found) {
      const auto searched = change_->unsearched.extract(change_->unsearched.begin());
      for (Retained& message : *found) change_->replays.push_back({std::move(message), searched.mapped()});
    }
    found || found.is(Errc::moved) ? search_retained() : abandon(found.error());
    context_.coordinator.proceed();
  });
}

void Subscriptions::finish() {
  const std::unique_ptr<Change> change = std::move(change_);
  if (const std::optional<FilterRequest>& request = change->request) {
    context_.writer.answer_filters(context_.transport.output(),
                                   request->subscribe ? PacketType::suback : PacketType::unsuback, request->id,
                                   change->outcomes, change->explanation);
    if (request->subscribe) outbound_.replay(std::move(change->replays));
  }
  outbound_.unpause();
  if (!grants_.any_system_filter()) return system_feed_.reset();
  if (!system_feed_) system_feed_ = std::make_unique<SystemFeed>(context_, grants_, outbound_);
  for (const auto& [filter, grant] : change->system_replays) system_feed_->replay(filter, grant);
}

void Subscriptions::proceed() {
  while (change_ && change_->when_quiet != nullptr && !needs_save() && outbound_.quiet()) {
    (this->*std::exchange(change_->when_quiet, nullptr))();
  }
}

void Subscriptions::stop() {
  if (change_ && change_->when_quiet != nullptr) change_.reset();
}

void Subscriptions::begin_save(std::vector<StateItem>& changes) {
  if (!change_) return;
  for (StateItem& item : std::exchange(change_->unsaved, {})) changes.push_back(std::move(item));
}

void Subscriptions::abandon(const Error& error) {
  change_.reset();
  context_.coordinator.fail_at("cannot change the subscriptions", error);
}

}  // namespace braid::mqtt
