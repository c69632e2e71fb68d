#include <algorithm>

#include "admin/own/census.h"
#include "admin/own/listing.h"
#include "admin/own/routes.h"
#include "admin/topics.h"

namespace braid::admin::own {
namespace {

using Offsets = std::map<PartitionIndex, Offset>;

// The reader that a request names, as it was just now.
struct Target {
  SummaryPtr summary;
  const ReaderSummary& reader;

  const TopicPtr& topic() const { return summary->topic; }
  std::string words() const { return in_words(reader.kind, reader.short_name); }
  Json json() const { return Json::object({{"name", reader.name}, {"kind", name_of(reader.kind)}}); }
  Standing standing(PartitionIndex index) const {
    const auto found = reader.standings.find(index);
    return found == reader.standings.end() ? Standing() : found->second;
  }
};

void add_details(const TopicSummary& summary, const ReaderSummary& reader, Json& row) {
  Json members = Json::list();
  for (const ConsumerReport& member : reader.members) {
    members.push(Json::object({{"name", member.name},
                               {"protocol", member.handler},
                               {"address", member.address},
                               {"since", unless_zero(member.since)}}));
  }
  Json positions = Json::list();
  for (const auto& [index, standing] : reader.standings) {
    const PartitionStatus& status = summary.partitions.at(index);
    positions.push(Json::object({{"partition", index},
                                 {"position", standing.position},
                                 {"start", status.start},
                                 {"end", status.end},
                                 {"lag", standing.lag},
                                 {"lag_bytes", standing.lag_bytes}}));
  }
  row.add("members", members).add("positions", positions);
}

Json reader_json(const TopicName& topic, const ReaderSummary& reader) {
  return Json::object({{"namespace", topic.space},
                       {"topic", topic.local},
                       {"private_to", unless_empty(topic.private_to)},
                       {"encoded_topic", percent_encoded(topic.local)},
                       {"name", reader.name},
                       {"short_name", reader.short_name},
                       {"kind", name_of(reader.kind)},
                       {"durable", reader.durable},
                       {"lag", reader.lag},
                       {"lag_bytes", reader.lag_bytes},
                       {"unacknowledged", reader.held},
                       {"delayed", reader.delayed},
                       {"consumers", reader.consumers},
                       {"out", reader.sent ? rate_json(*reader.sent) : Json()}});
}

std::vector<TopicPtr> topics_asked(const Call& call) {
  const std::vector<std::string> spaces = namespaces_asked(call);
  const std::optional<std::string> topic = call.query("topic");
  if (!topic) return topics_in(call, spaces, true);
  if (!call.query("namespace")) fail(HttpStatus::bad_request, "topic needs namespace");
  return {require(call.client().find_topic(TopicName{spaces.front(), *topic, call.query("private_to").value_or("")}))};
}

void list_readers(Call& call, Census& census) {
  const std::optional<Kind> kind = kind_named(call.query("kind"));
  const bool details = call.flag("details");
  census.take(call, topics_asked(call), details, [&call, kind, details](const Summaries& summaries) {
    const std::optional<std::string> called = call.query("name");
    const Search search(call);
    std::vector<std::string> keys;
    std::vector<std::pair<const TopicSummary*, const ReaderSummary*>> found;
    for (const SummaryPtr& summary : summaries) {
      const TopicName& topic = summary->topic->name;
      for (const auto& [name, reader] : summary->readers) {
        if (kind.value_or(reader.kind) != reader.kind || (called && !reader.is_called(*called))) continue;
        if (!search.finds({reader.short_name, name, topic.local})) continue;
        keys.push_back(concat(descending(reader.lag), key_of(topic), '\0', name));
        found.emplace_back(summary.get(), &reader);
      }
    }
    const Page page(call, keys);
    Json list = Json::list();
    for (const std::size_t row : page.rows()) {
      const auto& [summary, reader] = found[row];
      Json described = reader_json(summary->topic->name, *reader);
      if (details) add_details(*summary, *reader, described);
      list.push(described.add("problem", summary->problem ? Json(summary->problem->message) : Json()));
    }
    call.answer(page.json("subscriptions", list).add("as_of", as_of(call, summaries)));
  });
}

void find_target(Call& call, const JsonInput& body, Callback<void(const Target&)> next) {
  const std::optional<JsonInput> kind = body.find("kind");
  auto on_measured = [name = body.at("name").text(), kind = kind ? kind_named(kind->text()) : std::nullopt,
                      next = std::move(next)](const SummaryPtr& summary) {
    next({summary, summary->reader(name, kind)});
  };
  measure_whole(call, call.topic().topic, std::move(on_measured));
}

PartitionIndex partition_in(const JsonInput& number, const Topic& topic) {
  return static_cast<PartitionIndex>(number.integer(0, topic.partitions - 1));
}

// The body's partition, or all that have the reader. A session is in each, whether or not anything there has matched.
std::vector<Place> places_asked(const JsonInput& body, const Target& target) {
  const bool everywhere = holder_of(target.reader.name) == Holder::subscriber;
  const std::optional<JsonInput> given = body.find("partition");
  std::vector<Place> places =
      places_of({target.topic(), given ? std::optional(partition_in(*given, *target.topic())) : std::nullopt});
  std::erase_if(places,
                [&](const Place& place) { return !everywhere && !target.reader.standings.contains(place.index); });
  if (places.empty()) fail(HttpStatus::not_found, "the ", target.words(), " is not in this partition");
  return places;
}

void reposition(Call& call, const Target& target, const Offsets& offsets, bool force, Task next) {
  if (offsets.empty()) return next();
  call.client().operations().reposition({target.topic(), target.reader.name, offsets, force},
                                        then_unless_busy(call, "", std::move(next)));
}

void create(Call& call) {
  const TopicPtr topic = call.topic().topic;
  const JsonInput body = call.body().only({"name", "from"});
  const std::string name = body.at("name").text();
  const std::optional<JsonInput> from = body.find("from");
  const Offset start = from && choice_of("from", from->text(), {"earliest", "latest"}) == 0 ? kEarliest : kLatest;
  require(check_pulsar_subscription_name(name));
  if (!topic->name.private_to.empty()) fail(HttpStatus::not_allowed, "a private topic has no durable subscriptions");
  measure_whole(call, topic, [&call, name, start](const SummaryPtr& summary) {
    if (summary->readers.contains(name)) fail(HttpStatus::conflict, "subscription ", quote(name), " already exists");
    call.client().create_subscription({summary->topic, std::nullopt, name}, {.start = start}, call.then_finish());
  });
}

void remove(Call& call) {
  const JsonInput body = call.body().only({"name", "kind", "force"});
  find_target(call, body, [&call, body, force = body.flag("force")](const Target& target) {
    if (target.reader.kind != Kind::pulsar_subscription) {
      fail(HttpStatus::not_allowed, "only its own protocol can delete the ", target.words(),
           "; to drop what waits for it, skip all");
    }
    if (target.reader.consumers > 0 && !force) {
      fail(HttpStatus::conflict, "the ", target.words(), " has consumers; close them, or use force");
    }
    const auto piece = [&call, target, force](const Place& place, Done<> done) {
      call.client().delete_subscription({place.topic, place.index, target.reader.name}, {.force = force},
                                        then_unless_busy(call, "", [done = std::move(done)] { done({}); }));
    };
    for_places(call, places_asked(body, target), piece, [&call] { call.finish(); });
  });
}

enum class Goal : std::uint8_t { earliest, latest, offset, time };

Goal goal_in(const JsonInput& body) {
  const std::string to = body.at("to").text();
  for (const char* member : {"offset", "time"}) {
    if (body.find(member).has_value() == (to == member)) continue;
    fail(HttpStatus::bad_request, "give ", member, " if to is \"", member, "\", and only then");
  }
  return static_cast<Goal>(choice_of("to", to, {"earliest", "latest", "offset", "time"}));
}

void find_goal(Call& call, const JsonInput& body, const Place& place, const PartitionStatus& status,
               Callback<void(Offset)> next) {
  const Goal goal = goal_in(body);
  if (goal == Goal::earliest) return next(status.start);
  if (goal == Goal::latest) return next(status.end);
  if (goal == Goal::offset) {
    if (!body.find("partition") && place.topic->partitions > 1) {
      fail(HttpStatus::bad_request, "an offset is of one partition, and the topic has ", place.topic->partitions,
           "; name the partition");
    }
    return next(body.at("offset").integer(status.start, status.end));
  }
  using Found = std::optional<TimedOffset>;
  auto on_found = [end = status.stable, next = std::move(next)](const Found& found) {
    next(found ? found->offset : end);
  };
  call.reader(place.topic, place.index)
      .find_time(body.at("time").integer(0, kMaxNumber), call.then<Found>(std::move(on_found)));
}

void seek_to(Call& call, const JsonInput& body, const Target& target, const Offsets& offsets) {
  Json positions = Json::list();
  std::int64_t expected_lag = target.reader.lag;
  for (const auto& [index, offset] : offsets) {
    const Standing before = target.standing(index);
    positions.push(Json::object({{"partition", index}, {"from", before.position}, {"to", offset}}));
    expected_lag += std::max<Offset>(target.summary->partitions.at(index).end - offset, 0) - before.lag;
  }
  const auto answer = [&call, target, positions](std::int64_t lag) {
    call.answer(target.json().add("lag_before", target.reader.lag).add("lag", lag).add("positions", positions));
  };
  if (body.flag("dry_run")) return answer(expected_lag);
  reposition(call, target, offsets, body.flag("force"), [&call, target, answer] {
    measure(call, target.topic(), [target, answer](const SummaryPtr& after) {
      const auto moved = after->readers.find(target.reader.name);
      answer(moved == after->readers.end() ? 0 : moved->second.lag);
    });
  });
}

void seek(Call& call) {
  const JsonInput body = call.body().only({"name", "kind", "to", "offset", "time", "partition", "force", "dry_run"});
  goal_in(body);
  find_target(call, body, [&call, body](const Target& target) {
    const auto offsets = std::make_shared<Offsets>();
    const auto piece = [&call, body, target, offsets](const Place& place, Done<> done) {
      find_goal(call, body, place, target.summary->partitions.at(place.index),
                [offsets, index = place.index, done = std::move(done)](Offset offset) {
                  (*offsets)[index] = offset;
                  done({});
                });
    };
    for_places(call, places_asked(body, target), piece,
               [&call, body, target, offsets] { seek_to(call, body, target, *offsets); });
  });
}

// How many to skip in each partition.
using Shares = std::map<PartitionIndex, std::int64_t>;

void skip_group(Call& call, const Target& target, const Shares& shares, bool force) {
  Offsets offsets;
  std::int64_t skipped = 0;
  for (const auto& [index, share] : shares) {
    const std::int64_t lag = target.standing(index).lag;
    offsets[index] = target.summary->partitions.at(index).end - lag + std::min(share, lag);
    skipped += std::min(share, lag);
  }
  reposition(call, target, offsets, force,
             [&call, target, skipped] { call.answer(target.json().add("skipped", skipped)); });
}

void skip_subscription(Call& call, const Target& target, const Shares& shares) {
  std::vector<Place> places;
  for (const auto& [index, share] : shares) {
    if (target.reader.standings.contains(index)) places.push_back({target.topic(), index});
  }
  const auto skipped = std::make_shared<std::int64_t>(0);
  const auto piece = [&call, target, shares, skipped](const Place& place, Done<> done) {
    auto count = [skipped, done = std::move(done)](std::int64_t here) {
      *skipped += here;
      done({});
    };
    call.client().operations().skip(place.topic, place.index, target.reader.name, kLatest, shares.at(place.index),
                                    call.then<std::int64_t>(std::move(count)));
  };
  for_places(call, std::move(places), piece,
             [&call, target, skipped] { call.answer(target.json().add("skipped", *skipped)); });
}

void skip(Call& call) {
  const JsonInput body = call.body().only({"name", "kind", "count", "all", "partition", "force"});
  const bool all = body.flag("all");
  if (all == body.find("count").has_value()) fail(HttpStatus::bad_request, "give either count or all");
  const std::int64_t count = all ? kMaxNumber : body.at("count").integer(0, kMaxNumber);
  find_target(call, body, [&call, body, all, count](const Target& target) {
    Shares shares;
    std::int64_t left = count;
    for (const Place& place : places_asked(body, target)) {
      const std::int64_t share = all ? kMaxNumber : std::min(left, target.standing(place.index).lag);
      if (share > 0) shares[place.index] = share;
      if (!all) left -= share;
    }
    target.reader.is_group() ? skip_group(call, target, shares, body.flag("force"))
                             : skip_subscription(call, target, shares);
  });
}

// As a consumer, since what is skipped counts as dropped.
void acknowledge_below(Call& call, const Target& target, const Offsets& ends) {
  std::vector<Place> places;
  for (const auto& [index, end] : ends) places.push_back({target.topic(), index});
  const auto piece = [&call, target, ends](const Place& place, Done<> done) {
    auto on_consumer = [&call, place, end = ends.at(place.index),
                        done = std::move(done)](std::unique_ptr<Consumer> made) mutable {
      Consumer& consumer = call.keep(std::move(made));
      consumer.acknowledge({place.topic->id, place.index}, {0, end});
      consumer.sync(std::move(done));
    };
    call.client().subscribe({place.topic, place.index, target.reader.name},
                            {.pull_only = true, .on_deliveries = [](std::span<Delivery> /*none*/) {}},
                            call.then<std::unique_ptr<Consumer>>(std::move(on_consumer)));
  };
  for_places(call, std::move(places), piece, [&call] { call.finish(); });
}

void acknowledge(Call& call) {
  const JsonInput body = call.body().only({"name", "kind", "through"});
  find_target(call, body, [&call, through = body.at("through").items()](const Target& target) {
    if (holder_of(target.reader.name) == Holder::subscriber || target.reader.kind == Kind::pulsar_reader) {
      fail(HttpStatus::not_allowed, "only its own client can acknowledge for the ", target.words(), "; skip instead");
    }
    Offsets ends;
    for (const JsonInput& position : through) {
      const PartitionIndex index =
          partition_in(position.only({"partition", "offset"}).at("partition"), *target.topic());
      const Offset offset = position.at("offset").integer(0, kMaxNumber);
      if (offset >= target.summary->partitions.at(index).stable) {
        fail(HttpStatus::precondition_failed, "partition ", index, " has no committed message at offset ", offset);
      }
      if (offset >= target.standing(index).position.value_or(0)) ends[index] = std::max(ends[index], offset + 1);
    }
    if (!target.reader.is_group()) return acknowledge_below(call, target, ends);
    reposition(call, target, ends, false, [&call] { call.finish(); });
  });
}

}  // namespace

void add_subscription_routes(Api& api, Census& census) {
  const std::string path = concat(kTopicPath, "/subscriptions");
  api.own_route("GET", "/subscriptions", [&census](Call& call) { list_readers(call, census); });
  api.own_route("POST", path + "/create", create);
  api.own_route("POST", path + "/delete", remove);
  api.own_route("POST", path + "/seek", seek);
  api.own_route("POST", path + "/skip", skip);
  api.own_route("POST", path + "/acknowledge", acknowledge);
}

}  // namespace braid::admin::own
