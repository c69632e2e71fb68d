#include "broker/subscription_set.h"

#include <algorithm>

#include "broker/partition.h"
#include "broker/partition_host.h"
#include "broker/shard.h"
#include "broker/stored_form.h"
#include "broker/subscribers.h"
#include "broker/subscription_rules.h"
#include "broker/topic_record.h"

namespace braid::broker {
namespace {

// The first byte of a key in the partition's state.
constexpr char kBuried = 'b';
constexpr char kMatches = 'm';
constexpr char kNamed = 's';
// What follows a subscription's own key.
constexpr char kHeader = 'h';
constexpr char kPages = 'p';
constexpr char kRules = 'r';

// Those of discards are named too.
bool is_named(const std::string& key) { return key.front() != kMatches; }

std::uint64_t subscriber_id(std::string_view key) { return ByteReader(key.substr(1)).read<std::uint64_t>(); }

// The subscription's key that a stored key starts with.
std::string owner_of(const std::string& stored_key) {
  if (!is_named(stored_key)) return SubscriptionSet::key_for_subscriber(subscriber_id(stored_key));
  return stored_key.front() + key_part(ByteReader(std::string_view(stored_key).substr(1)).sized());
}

}  // namespace

Error no_such_subscription(std::string_view name) {
  return {Errc::not_found, concat("subscription ", quote(name), " does not exist")};
}

std::string SubscriptionSet::key_for_name(std::string_view name) { return kNamed + key_part(name); }

std::string SubscriptionSet::key_for_discards(std::string key) {
  key.front() = kDiscardsKind;
  return key;
}

std::string SubscriptionSet::key_for_subscriber(std::uint64_t subscriber_id) {
  std::string key(1, kMatches);
  ByteWriter(key).write<std::uint64_t>(subscriber_id);
  return key;
}

Subscription* SubscriptionSet::find(const std::string& key) const {
  const auto found = all_.find(key);
  return found == all_.end() ? nullptr : found->second.get();
}

Subscription& SubscriptionSet::insert(SubscriptionState state, Subscriber* subscriber) {
  std::unique_ptr<Subscription>& place = all_[state.key];
  place = std::make_unique<Subscription>(partition_, std::move(state), subscriber);
  return *place;
}

Subscription& SubscriptionSet::find_or_create(std::string_view name, const SubscriptionOptions& options,
                                              PartitionIndex span) {
  SubscriptionState state{key_for_name(name), options.persistence};
  state.rules = options.rules;
  if (partition_.id().index == 0) state.span = span;
  if (Subscription* existing = find(state.key)) {
    if (existing->state().span == 0) existing->widen(state.span);
    return *existing;
  }

  log::DurableMap& stored = partition_.state();
  Offset start = options.start;
  if (const auto buried = stored.items().find(kBuried + state.key); buried != stored.items().end()) {
    start = std::max(start, static_cast<Offset>(read_versioned(buried->second).varint()));
  }
  write_header(state);
  Subscription& made = insert(std::move(state), nullptr);
  made.seek(start);
  // In the header's turn: a header without its cursor would count everything as acknowledged.
  made.save();
  made.dispatch();
  return made;
}

Subscription& SubscriptionSet::discards_of(const SubscriptionState& named) {
  SubscriptionState state{key_for_discards(named.key), named.persistence};
  Subscription* existing = find(state.key);
  return existing != nullptr ? *existing : insert(std::move(state), nullptr);
}

Subscription& SubscriptionSet::find_or_create(Subscriber& subscriber) {
  const auto existing = subscriber.subscriptions.find(partition_.id());
  if (existing != subscriber.subscriptions.end()) return *existing->second;
  SubscriptionState state{key_for_subscriber(subscriber.id),
                          subscriber.durable ? Persistence::durable : Persistence::until_restart};
  // Matches that are being replayed may have been delivered before the crash.
  if (!partition_.serving()) state.maybe_seen_below = partition_.log().status().end;
  return insert(std::move(state), &subscriber);
}

Status SubscriptionSet::remove(std::string_view name, const SubscriptionRemoval& removal) {
  const std::string key = key_for_name(name);
  Subscription* subscription = find(key);
  if (subscription == nullptr) return no_such_subscription(name);
  if (!removal.force && !subscription->state().roster.members().empty()) {
    return Error{Errc::busy, concat("subscription ", quote(name), " has consumers")};
  }
  const Error deleted{Errc::not_found, concat("subscription ", quote(name), " was deleted")};
  subscription->close_consumers(deleted);
  subscription->count_as_dropped(kEndlessOffset, Drop::deleted);
  if (Subscription* discards = find(key_for_discards(key))) {
    discards->close_consumers(deleted);
    discards->count_as_dropped(kEndlessOffset, Drop::deleted);
    erase(key_for_discards(key));
  }
  if (removal.bury_records || subscription->state().persistence == Persistence::until_restart) bury(key);
  erase(key);
  return {};
}

void SubscriptionSet::erase(const std::string& key) {
  partition_.state().erase_prefix(key);
  all_.extract(key);
}

void SubscriptionSet::count_as_deleted(Offset end) const {
  for (const auto& [key, subscription] : all_) subscription->count_as_dropped(end, Drop::deleted);
}

void SubscriptionSet::erase_if_abandoned(const std::string& key) {
  const Subscription* subscription = find(key);
  if (subscription == nullptr) return;
  if (subscription->state().persistence == Persistence::while_consumed && subscription->state().held.empty())
    erase(key);
}

void SubscriptionSet::follow_growth(Done<> done) {
  Join all(std::move(done));
  for (auto at = all_.lower_bound(std::string(1, kNamed)); at != all_.end(); ++at) {
    const SubscriptionState& state = at->second->state();
    // The consumers of one that lasts while consumed make it wherever they go.
    if (state.span == 0 || state.persistence == Persistence::while_consumed) continue;
    if (state.span < partition_.topic()->partitions) spread(state, all.part());
  }
}

void SubscriptionSet::spread(const SubscriptionState& state, Done<> done) {
  Shard& shard = partition_.shard();
  const PartitionIndex span = partition_.topic()->partitions;
  auto widen = lifetime_.guard([this, key = state.key, span] {
    if (Subscription* subscription = find(key)) subscription->widen(span);
  });
  Join all([widen = std::move(widen), done = std::move(done)](const Status& made) mutable {
    if (made) widen();
    done(made);
  });
  const std::string name(ByteReader(std::string_view(state.key).substr(1)).sized());
  for (PartitionId id{partition_.id().topic, state.span}; id.index < span; ++id.index) {
    auto make = [name, persistence = state.persistence, rules = state.rules,
                 made = shard.reply(Errc::outcome_unknown, all.part())](Result<Partition*> added) mutable {
      if (!added) return made(added.error());
      (*added)->subscriptions().find_or_create(name, {persistence, kEarliest}).set_rules(rules);
      (*added)->commit(std::move(made));
    };
    send_to_partition(shard, id, std::move(make));
  }
}

void SubscriptionSet::bury(const std::string& key) {
  std::string value = versioned();
  ByteWriter(value).varint(partition_.log().status().end);
  partition_.state().put(kBuried + key, std::move(value));
}

void SubscriptionSet::write_header(const SubscriptionState& state) {
  const bool ends_with_topic = is_temporary(*partition_.topic());
  if (state.persistence == Persistence::while_consumed) return;
  if (state.persistence == Persistence::until_restart && (ends_with_topic || state.holds_discards())) return;
  std::string value = versioned();
  ByteWriter out(value);
  out.write<std::uint8_t>(static_cast<std::uint8_t>(state.persistence));
  out.write<std::uint8_t>(state.held.empty() ? 0 : 1);
  out.varint(state.maybe_seen_below);
  if (state.span > 0) out.varint(state.span);
  partition_.state().put(state.key + kHeader, std::move(value));
  if (state.rules == SubscriptionRules{}) {
    partition_.state().erase(state.key + kRules);
  } else {
    partition_.state().put(state.key + kRules, encode_rules(state.rules));
  }
}

void SubscriptionSet::adopt(std::vector<SubscriptionState> handed_over) {
  for (SubscriptionState& state : handed_over) {
    Subscriber* subscriber =
        is_named(state.key) ? nullptr : partition_.shard().subscribers->find(subscriber_id(state.key));
    if (is_named(state.key) || subscriber != nullptr) insert(std::move(state), subscriber);
  }
}

Status SubscriptionSet::load() {
  std::vector<std::string> stored;
  const log::DurableMap::Items& items = partition_.state().items();
  for (const char kind : {kMatches, kNamed, kDiscardsKind}) {
    for (auto at = items.lower_bound(std::string(1, kind)); at != items.end() && at->first.front() == kind; ++at) {
      if (stored.empty() || !at->first.starts_with(stored.back())) stored.push_back(owner_of(at->first));
    }
  }
  for (const std::string& key : stored) {
    if (all_.contains(key)) continue;
    if (Status loaded = is_named(key) ? load_named(key) : load_matches(key); !loaded) return loaded;
  }
  return {};
}

Status SubscriptionSet::load_named(const std::string& key) {
  const log::DurableMap& stored = partition_.state();
  const auto header = stored.items().find(key + kHeader);
  ByteReader in = read_versioned(header == stored.items().end() ? std::string_view() : header->second);
  SubscriptionState state{key, static_cast<Persistence>(in.read<std::uint8_t>())};
  const bool had_consumers = in.read<std::uint8_t>() != 0;
  state.maybe_seen_below = static_cast<Offset>(in.varint());
  if (!in.empty()) state.span = static_cast<PartitionIndex>(in.varint());
  if (!in.ok() || !state.cursor.load(stored, key + kPages)) return unreadable("a subscription");
  if (const auto rules = stored.items().find(key + kRules); rules != stored.items().end()) {
    const std::optional<SubscriptionRules> decoded = decode_rules(rules->second);
    if (!decoded) return unreadable("a subscription's rules");
    state.rules = *decoded;
  }

  if (state.persistence != Persistence::durable) {
    bury(key);
    erase(key);
    return {};
  }
  if (had_consumers) state.maybe_seen_below = partition_.log().status().end;
  if (!state.reserved.load({&partition_.state(), key + kReservationsPart}))
    return unreadable("a transaction's acknowledgement");
  state.ready = state.cursor.unacknowledged();
  for (const auto& [begin, end] : state.reserved.all().ranges()) state.ready.remove({begin, end});
  write_header(insert(std::move(state), nullptr).state());
  return {};
}

Status SubscriptionSet::load_matches(const std::string& key) {
  Subscriber* subscriber = partition_.shard().subscribers->find(subscriber_id(key));
  if (subscriber == nullptr) {
    erase(key);
    return {};
  }
  SubscriptionState state{key};
  if (!state.cursor.load(partition_.state(), key + kPages)) return unreadable("a subscriber's backlog");
  state.ready = state.cursor.unacknowledged();
  state.maybe_seen_below = partition_.log().status().end;
  insert(std::move(state), subscriber);
  return {};
}

std::vector<SubscriptionState> SubscriptionSet::hand_over() {
  std::vector<SubscriptionState> states;
  for (const auto& subscription : std::exchange(all_, {})) states.push_back(subscription.second->hand_over());
  return states;
}

std::vector<SubscriptionState> SubscriptionSet::salvage() {
  std::vector<SubscriptionState> states = hand_over();
  std::erase_if(states, [](const SubscriptionState& state) { return state.persistence != Persistence::until_restart; });
  return states;
}

void SubscriptionSet::note_unsaved(const std::string& key) {
  unsaved_.push_back(key);
  partition_.save_soon();
}

void SubscriptionSet::save() {
  for (const std::string& key : std::exchange(unsaved_, {})) {
    Subscription* subscription = find(key);
    if (subscription == nullptr) continue;
    if (is_named(key)) write_header(subscription->state());
    subscription->save();
  }
}

// Subscribers' subscriptions hear of an entry only if it matches.
void SubscriptionSet::on_appended() {
  for (auto at = all_.lower_bound(std::string(1, kNamed)); at != all_.end(); ++at) at->second->on_appended();
}

std::uint32_t SubscriptionSet::fit(Batch& batch) {
  std::vector<Selector*> limiting;
  for (auto at = all_.lower_bound(std::string(1, kNamed)); at != all_.end(); ++at) {
    if (at->second->state().rules.overflow == Overflow::refuse) limiting.push_back(&at->second->selector());
  }
  if (limiting.empty()) return 0;
  const Result<RecordsPtr> records = decode(std::make_shared<const Entry>(Entry{batch}));
  if (!records) return 0;
  std::span<const Record> fitting = (*records)->all();
  for (const Selector* selector : limiting) fitting = fitting.first(selector->room_for(fitting));
  for (Selector* selector : limiting) selector->expect(fitting);
  const auto left_out = static_cast<std::uint32_t>(batch.count - fitting.size());
  if (left_out == 0) return 0;
  BatchBuilder builder;
  for (const Record& record : fitting) builder.add(record);
  batch = fitting.empty() ? Batch{} : builder.finish();
  return left_out;
}

void SubscriptionSet::dispatch_all() {
  for (const auto& subscription : all_) subscription.second->dispatch();
}

void SubscriptionSet::close_consumers(const Error& reason) {
  for (const auto& subscription : all_) subscription.second->close_consumers(reason);
}

void SubscriptionSet::end_transaction(const TransactionId& transaction, Verdict verdict) {
  for (auto at = all_.lower_bound(std::string(1, kNamed)); at != all_.end(); ++at) {
    at->second->end_transaction(transaction, verdict);
  }
}

void SubscriptionSet::reconsider() {
  for (const auto& [key, subscription] : all_) subscription->reconsider();
}

void SubscriptionSet::maintain() {
  follow_growth([](const Status&) {});  // In case a crash or a failure cut that short.
  std::vector<std::string> finished;
  for (const auto& [key, subscription] : all_) {
    subscription->maintain();
    const SubscriptionState& state = subscription->state();
    const bool abandoned = state.persistence == Persistence::while_consumed && state.held.empty();
    if (abandoned || (state.cursor.unacknowledged().empty() && (!state.holds_discards() || state.held.empty())))
      finished.push_back(key);
  }
  // With the match position, or a crash would bring back matches that were acknowledged.
  if (!finished.empty()) partition_.save();
  for (const std::string& key : finished) erase(key);
}

Offset SubscriptionSet::pinned() const {
  Offset oldest = kEndlessOffset;
  for (const auto& subscription : all_) oldest = std::min(oldest, subscription.second->pinned());
  return oldest;
}

}  // namespace braid::broker
