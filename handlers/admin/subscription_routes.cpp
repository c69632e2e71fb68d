#include <limits>
#include <memory>
#include <set>

#include "admin/backlog.h"
#include "admin/entries.h"
#include "admin/routes.h"
#include "braid/pulsar_names.h"
#include "braid/pulsar_positions.h"

namespace braid::admin {
namespace {

constexpr std::int64_t kMaxLong = std::numeric_limits<std::int64_t>::max();
constexpr std::int64_t kMaxSeconds = std::numeric_limits<std::int32_t>::max();

// What to do in one partition that has the subscription, given the core's name for it.
using Act = Callback<void(const SubscriptionRef&, Done<>)>;
// Finds the offset in one partition that a request names.
using FindOffset = std::function<void(const Place&, Callback<void(Offset)>)>;

enum class Change : std::uint8_t { skip, reset, existence };

// Each handler keeps more about its readers than the subscription, so not all can be changed from here.
void check_change(const std::string& name, Change change) {
  const auto refuse = [&name](std::string_view reason) { fail(HttpStatus::not_allowed, quote(name), reason); };
  const Holder holder = holder_of(name);
  if (holder == Holder::group) refuse(" names a consumer group; change it with its protocol's tools");
  if (holder == Holder::subscriber && change != Change::skip) {
    refuse(" names what waits for a session, which can only be skipped or expired");
  }
  if (change != Change::existence) return;
  if (holder == Holder::amqp_queue) refuse(" names the topic's queue; declare and delete that through AMQP");
  if (holder == Holder::share_group) refuse(" names a share group; make and delete that through Kafka");
}

// A subscription need not be in every partition.
void act_on(Call& call, std::vector<Place> places, Change change, Act act, bool must_exist = true) {
  const std::string& name = call.parameter("subscription");
  check_change(name, change);
  const auto found_any = std::make_shared<bool>(!must_exist);
  const auto piece = [&call, &name, found_any, act = std::make_shared<Act>(std::move(act))](const Place& place,
                                                                                            Done<> done) {
    find_backlog(call, place, name, 0,
                 [place, found_any, act, done = std::move(done)](const Result<Backlog>& found) mutable {
                   if (found.is(Errc::not_found)) return done({});
                   *found_any = true;
                   (*act)({place.topic, place.index, require(found).stored_name}, std::move(done));
                 });
  };
  for_places(call, std::move(places), piece, [&call, &name, found_any] {
    if (!*found_any) fail(HttpStatus::not_found, "subscription ", quote(name), " does not exist");
    call.finish();
  });
}

Place place_of(const SubscriptionRef& subscription) { return {subscription.topic, subscription.partition.value_or(0)}; }

void skip_below(Call& call, const SubscriptionRef& subscription, Offset end, std::int64_t most, Done<> done) {
  auto on_skipped = [done = std::move(done)](const Result<std::int64_t>& skipped) {
    done(skipped || skipped.is(Errc::not_found) ? Status() : skipped.error());
  };
  const Place place = place_of(subscription);
  call.client().operations().skip(place.topic, place.index, subscription.name, end, most, std::move(on_skipped));
}

FindOffset at_end() {
  return [](const Place& /*place*/, const Callback<void(Offset)>& next) { next(kLatest); };
}

FindOffset at_time(Call& call, Timestamp time) {
  return [&call, time](const Place& place, Callback<void(Offset)> next) {
    find_publish_time(call.reader(place.topic, place.index), time, call.then<Offset>(std::move(next)));
  };
}

FindOffset at_age(Call& call) {
  return at_time(call, call.broker().loop().now() - call.number("seconds", 0, kMaxSeconds) * 1000 + 1);
}

FindOffset at_id(Call& call, const JsonInput& id) {
  return [&call, id](const Place& place, Callback<void(Offset)> next) { find_start(call, place, id, std::move(next)); };
}

Act skipping_to(Call& call, FindOffset find, std::int64_t most = kMaxLong) {
  return [&call, find = std::move(find), most](const SubscriptionRef& subscription, Done<> done) {
    find(place_of(subscription), [&call, subscription, most, done = std::move(done)](Offset end) mutable {
      skip_below(call, subscription, end, most, std::move(done));
    });
  };
}

Act seeking_to(Call& call, FindOffset find) {
  return [&call, find = std::move(find)](const SubscriptionRef& subscription, Done<> done) {
    find(place_of(subscription), [&call, subscription, done = std::move(done)](Offset offset) mutable {
      call.client().seek_subscription(subscription, offset, std::move(done));
    });
  };
}

// Groups hold nothing back, and are left as they are.
void skip_everyone(Call& call, std::vector<Place> places, FindOffset find) {
  const auto piece = [&call, find = std::move(find)](const Place& place, Done<> done) {
    find(place, [&call, place, done = std::move(done)](Offset end) mutable {
      auto skip_each = [&call, place, end, done = std::move(done)](PartitionReport report) mutable {
        const std::size_t count = report.subscriptions.size();
        call.each(
            count,
            [&call, place, end, all = std::move(report.subscriptions)](std::size_t number, Done<> skipped) {
              skip_below(call, {place.topic, place.index, all[number].name}, end, kMaxLong, std::move(skipped));
            },
            [done = std::move(done)] { done({}); });
      };
      call.client().operations().report(place.topic, place.index, call.then<PartitionReport>(std::move(skip_each)));
    });
  };
  for_places(call, std::move(places), piece, [&call] { call.finish(); });
}

void list(Call& call) {
  survey(call, call.topic(), [&call](const Survey& found) {
    std::set<std::string> names;
    for (const auto& [index, partition] : found.partitions) {
      for (const SubscriptionReport& subscription : partition.subscriptions) names.insert(subscription.name);
    }
    call.answer(std::vector(names.begin(), names.end()));
  });
}

void create_in(Call& call, const PulsarTopic& named, const JsonInput& id) {
  const SubscriptionRef subscription{named.topic, named.partition, call.parameter("subscription")};
  const auto make = [&call, subscription](Offset start) {
    const bool has_start = start != kEarliest && start != kLatest;
    if (has_start && subscription.topic->partitions > 1 && !subscription.partition) {
      fail(HttpStatus::not_allowed, "a message id is of one partition; create the subscription there");
    }
    call.client().create_subscription(subscription, {.start = start}, call.then_finish());
  };
  const auto missing = std::make_shared<bool>(false);
  const auto look = [&call, name = subscription.name, missing](const Place& place, Done<> done) {
    auto note = [missing, done = std::move(done)](const Result<std::vector<OffsetRange>>& found) {
      *missing |= found.is(Errc::not_found);
      done(found || found.is(Errc::not_found) ? Status() : found.error());
    };
    call.client().operations().backlog(place.topic, place.index, name, 0, std::move(note));
  };
  for_places(call, places_of(named), look, [&call, subscription, id, missing, make] {
    if (!*missing) fail(HttpStatus::conflict, "subscription ", quote(subscription.name), " already exists");
    id.find("ledgerId") ? find_start(call, place_of(subscription), id, make) : make(kLatest);
  });
}

void create(Call& call) {
  const TopicName name = call.topic_name();
  const JsonInput id = call.body();
  check_change(call.parameter("subscription"), Change::existence);
  if (call.parameter("subscription").starts_with(kNonDurablePrefix)) {
    fail(HttpStatus::precondition_failed, "names that start with ", quote(kNonDurablePrefix), " are for readers");
  }
  if (is_non_persistent(name)) fail(HttpStatus::not_allowed, "a non-persistent topic has no durable subscriptions");
  if (call.flag("replicated")) fail(HttpStatus::not_implemented, "unsupported: replicated subscriptions");
  if (const auto properties = id.find("properties"); properties && !properties->text_map().empty()) {
    fail(HttpStatus::not_implemented, "unsupported: a subscription's properties");
  }
  const Result<PulsarTopic> found = find_pulsar_topic(call.client(), name);
  if (!found.is(Errc::not_found) || names_a_partition(name)) return create_in(call, require(found), id);
  call.client().open_topic(pulsar_topic_spec(name),
                           call.then<TopicPtr>([&call, id](const TopicPtr& topic) { create_in(call, {topic}, id); }));
}

Act removing(Call& call) {
  return [&call, force = call.flag("force")](const SubscriptionRef& subscription, Done<> done) {
    call.client().delete_subscription(subscription, {.force = force}, std::move(done));
  };
}

// Looks first, so that a consumer in one partition does not leave the others without the subscription.
void remove(Call& call) {
  const PulsarTopic named = call.topic();
  const auto go_ahead = [&call, named] { act_on(call, places_of(named), Change::existence, removing(call)); };
  check_change(call.parameter("subscription"), Change::existence);
  if (call.flag("force")) return go_ahead();
  const SubscriptionRef subscription{named.topic, named.partition, call.parameter("subscription")};
  call.client().subscription_status(
      subscription,
      call.on_result<SubscriptionStatus>([subscription, go_ahead](const Result<SubscriptionStatus>& status) {
        if (status && status->consumers > 0) {
          fail(HttpStatus::precondition_failed, "subscription ", quote(subscription.name),
               " has consumers; close them, or use force");
        }
        go_ahead();
      }));
}

}  // namespace

void add_subscription_routes(Api& api) {
  const std::string one = "/subscription/{subscription}";
  api.topic_route("GET", "/subscriptions", list);
  api.topic_route("PUT", one, create);
  api.topic_route("DELETE", one, remove);
  api.topic_route("POST", one + "/skip_all",
                  [](Call& call) { act_on(call, places_of(call.topic()), Change::skip, skipping_to(call, at_end())); });
  api.topic_route("POST", one + "/skip/{count}", [](Call& call) {
    act_on(call, {one_place(call)}, Change::skip, skipping_to(call, at_end(), call.number("count", 0, kMaxLong)));
  });
  api.topic_route("POST", one + "/expireMessages/{seconds}", [](Call& call) {
    act_on(call, places_of(call.topic()), Change::skip, skipping_to(call, at_age(call)));
  });
  api.topic_route("POST", one + "/expireMessages", [](Call& call) {
    const JsonInput id = call.body();
    const FindOffset behind_id = [&call, id](const Place& place, Callback<void(Offset)> next) {
      find_end(call, place, id, std::move(next));
    };
    act_on(call, {one_place(call)}, Change::skip, skipping_to(call, behind_id));
  });
  api.topic_route("POST", one + "/resetcursor/{time}", [](Call& call) {
    const FindOffset find = at_time(call, call.number("time", -kMaxLong, kMaxLong));
    act_on(call, places_of(call.topic()), Change::reset, seeking_to(call, find));
  });
  api.topic_route("POST", one + "/resetcursor", [](Call& call) {
    act_on(call, {one_place(call)}, Change::reset, seeking_to(call, at_id(call, call.body())));
  });
  api.topic_route("POST", "/all_subscription/expireMessages/{seconds}",
                  [](Call& call) { skip_everyone(call, places_of(call.topic()), at_age(call)); });

  api.namespace_route("POST", "/clearBacklog",
                      [](Call& call) { skip_everyone(call, places_to_change(call, Action::consume), at_end()); });
  api.namespace_route("POST", "/clearBacklog/{subscription}", [](Call& call) {
    act_on(call, places_to_change(call, Action::consume), Change::skip, skipping_to(call, at_end()), false);
  });
  api.namespace_route("POST", "/unsubscribe/{subscription}", [](Call& call) {
    act_on(call, places_to_change(call, Action::consume), Change::existence, removing(call), false);
  });
}

}  // namespace braid::admin
