#include "admin/own/census.h"

#include <algorithm>
#include <array>

#include "admin/own/listing.h"
#include "admin/policies.h"
#include "admin/topics.h"

namespace braid::admin::own {
namespace {

constexpr std::int64_t kAlwaysFreshPartitions = 256;
constexpr std::int64_t kKeptMsPerPartition = 5;
constexpr Duration kLongestKept{60'000};
constexpr std::size_t kMaxKeptTopics = 200'000;
constexpr std::size_t kMaxMembers = 1000;
constexpr std::size_t kMaxStandings = 1'000'000;

// Both in the order of Kind.
const std::initializer_list<std::string_view> kKindNames = {
    "kafka_group", "share_group", "amqp_queue", "mqtt_session", "pulsar_subscription", "pulsar_reader", "other"};
constexpr std::array kKindWords{"Kafka group",         "Kafka share group", "AMQP queue", "MQTT session",
                                "Pulsar subscription", "Pulsar reader",     "reader"};

std::pair<Kind, std::string_view> classify(std::string_view name, const Topic& topic) {
  if (name.starts_with(kNonDurablePrefix)) return {Kind::pulsar_reader, name.substr(kNonDurablePrefix.size())};
  const Holder holder = holder_of(name);
  if (holder == Holder::pulsar) return {Kind::pulsar_subscription, name};
  if (holder == Holder::amqp_queue) return {Kind::amqp_queue, topic.name.local};
  const std::string_view rest = name.substr(name.find("://") + 3);
  // A number follows a client id after a slash, and a shared filter after a space.
  if (name.starts_with("mqtt-subscriber://")) return {Kind::mqtt_session, rest.substr(0, rest.find_last_of("/ "))};
  const std::string_view behind_namespace = rest.substr(rest.find('/', rest.find('/') + 1) + 1);
  if (holder == Holder::share_group) return {Kind::share_group, behind_namespace};
  if (name.starts_with("kafka-group://")) return {Kind::kafka_group, behind_namespace};
  return {Kind::other, rest};
}

// Adds up one topic's reports.
class Tally {
 public:
  Tally(const Call& call, const TopicPtr& topic, bool details)
      : summary_{.topic = topic, .as_of = call.broker().loop().now()},
        policy_(applied_policy(call, *topic)),
        details_(details) {}

  void note(const Error& problem) {
    if (!summary_.problem) summary_.problem = problem;
  }

  void add(TopicUsers users) {
    groups_ = std::move(users.groups);
    for (const TopicGroup& group : groups_) add_consumers(reader(group.name), group.members);
    if (details_) summary_.writers = std::move(users.writers);
  }

  // Says how many standings that made.
  std::size_t add(PartitionIndex index, const PartitionReport& partition) {
    const PartitionStatus& status = partition.status;
    summary_.messages += status.end - status.start;
    summary_.bytes += status.bytes;
    summary_.appended += partition.appended;
    if (details_) summary_.partitions[index] = status;
    const Offset expired_end = end_of_expired(partition);
    for (const SubscriptionReport& report : partition.subscriptions) {
      ReaderSummary& found = reader(report.name);
      found.durable = report.persistence == Persistence::durable;
      add_standing(found, index, report, report.backlog > 0 ? report.first_unacknowledged : status.end);
      add_consumers(found, report.consumers);
      if (report.backlog > 0 && report.persistence != Persistence::while_consumed) {
        add_hold(found, partition, std::max(report.first_unacknowledged, status.start), expired_end);
      }
    }
    for (const TopicGroup& group : groups_) {
      ReaderSummary& found = reader(group.name);
      const auto committed = group.positions.find(index);
      const auto position = committed == group.positions.end() ? std::nullopt : std::optional(committed->second);
      add_standing(found, index, backlog_of_group(group, index, partition), position);
      found.missed += std::max<Offset>(status.start - position.value_or(status.start), 0);
    }
    return details_ ? partition.subscriptions.size() + groups_.size() : 0;
  }

  SummaryPtr finish() { return std::make_shared<const TopicSummary>(std::move(summary_)); }

 private:
  ReaderSummary& reader(const std::string& name) {
    ReaderSummary& found = summary_.readers[name];
    if (found.name.empty()) {
      const auto [kind, short_name] = classify(name, *summary_.topic);
      found = {.name = name, .short_name = std::string(short_name), .kind = kind};
    }
    return found;
  }

  void add_standing(ReaderSummary& found, PartitionIndex index, const SubscriptionReport& report,
                    std::optional<Offset> position) {
    found.lag += report.backlog;
    found.lag_bytes += report.backlog_bytes;
    found.held += report.held;
    found.delayed += report.delayed;
    if (report.sent) {
      found.sent = found.sent.value_or(Flow()) += *report.sent;
      summary_.sent += *report.sent;
    }
    if (details_) found.standings[index] = {position, report.backlog, report.backlog_bytes};
  }

  // One consumer shows in each partition that it reads, and several may look alike.
  void add_consumers(ReaderSummary& found, const std::vector<ConsumerReport>& consumers) {
    std::map<std::string, std::size_t> here;
    for (const ConsumerReport& consumer : consumers) {
      const std::string looks = concat(consumer.handler, '\0', consumer.address, '\0', consumer.name);
      std::size_t& known = consumers_[&found][looks];
      if (++here[looks] <= known) continue;
      ++known;
      ++found.consumers;
      if (details_ && found.members.size() < kMaxMembers) found.members.push_back(consumer);
    }
  }

  // Where the ledgers end that are past the retention time or size.
  Offset end_of_expired(const PartitionReport& partition) const {
    if (policy_.cleanup == Cleanup::compaction) return 0;
    const std::int64_t max_age = policy_.retention_ms.value_or(-1);
    const std::int64_t max_bytes = policy_.retention_bytes.value_or(-1);
    std::int64_t bytes_left = partition.status.bytes;
    Offset end = 0;
    for (const LedgerReport& ledger : partition.ledgers) {
      bytes_left -= ledger.bytes;
      const bool too_old = max_age >= 0 && summary_.as_of - ledger.last_append_time >= max_age;
      if (!too_old && (max_bytes < 0 || bytes_left < max_bytes)) break;
      end = ledger.offsets.end;
    }
    return end;
  }

  void add_hold(ReaderSummary& found, const PartitionReport& partition, Offset oldest, Offset expired_end) const {
    std::int64_t span_bytes = 0;
    for (const LedgerReport& ledger : partition.ledgers) {
      if (ledger.offsets.end <= oldest || ledger.offsets.empty()) continue;
      span_bytes += ledger.bytes_of(ledger.offsets.end - std::max(oldest, ledger.offsets.begin));
      found.waited_ms = std::max(found.waited_ms, summary_.as_of - ledger.last_append_time);
      if (ledger.offsets.end <= expired_end) found.pinned_bytes += ledger.bytes;
    }
    found.span_bytes = std::max(found.span_bytes, span_bytes);
  }

  TopicSummary summary_;
  TopicPolicy policy_;
  bool details_;
  std::vector<TopicGroup> groups_;
  std::map<const ReaderSummary*, std::map<std::string, std::size_t>> consumers_;
};

// `standings` counts those of a whole answer. Null asks for no details.
void tally(Call& call, const TopicPtr& topic, const std::shared_ptr<std::size_t>& standings,
           Callback<void(const SummaryPtr&)> next) {
  const auto sums = std::make_shared<Tally>(call, topic, standings != nullptr);
  const auto ask = [&call, topic, sums, standings](std::size_t number, Done<> done) {
    const auto index = static_cast<PartitionIndex>(number);
    auto add = [sums, standings, index, done = std::move(done)](const Result<PartitionReport>& report) {
      if (!report) sums->note(report.error());
      const std::size_t added = report ? sums->add(index, *report) : 0;
      if (standings) *standings += added;
      if (standings && *standings > kMaxStandings) {
        fail(HttpStatus::precondition_failed, "the readers have over ", kMaxStandings,
             " positions in partitions together; ask about fewer topics, or without details");
      }
      done({});
    };
    call.client().operations().report(topic, index, call.on_result<PartitionReport>(std::move(add)));
  };
  auto on_users = [&call, topic, sums, ask, next = std::move(next)](Result<TopicUsers> users) mutable {
    users ? sums->add(std::move(*users)) : sums->note(users.error());
    call.each(topic->partitions, ask, [sums, next = std::move(next)] { next(sums->finish()); });
  };
  call.client().operations().users_of(topic, call.on_result<TopicUsers>(std::move(on_users)));
}

bool is_gone(const TopicSummary& summary) { return summary.problem && summary.problem->code == Errc::not_found; }

}  // namespace

std::string_view name_of(Kind kind) { return kKindNames.begin()[static_cast<std::size_t>(kind)]; }

std::string in_words(Kind kind, std::string_view short_name) {
  return concat(kKindWords.at(static_cast<std::size_t>(kind)), ' ', quote(short_name));
}

std::optional<Kind> kind_named(const std::optional<std::string>& name) {
  if (!name) return std::nullopt;
  return static_cast<Kind>(choice_of("kind", *name, kKindNames));
}

std::int64_t TopicSummary::largest_lag() const {
  std::int64_t largest = 0;
  for (const auto& [name, found] : readers) largest = std::max(largest, found.lag);
  return largest;
}

// A Pulsar subscription's name is also its short name, so without a kind even an exact name may fit several.
const ReaderSummary& TopicSummary::reader(const std::string& name, std::optional<Kind> kind) const {
  std::vector<const ReaderSummary*> fitting;
  for (const auto& [exact, found] : readers) {
    if (kind == found.kind && exact == name) return found;
    if (found.is_called(name) && kind.value_or(found.kind) == found.kind) fitting.push_back(&found);
  }
  if (fitting.size() == 1) return *fitting.front();
  if (fitting.empty()) {
    fail(HttpStatus::not_found, "topic ", quote(topic->name.full()), " has no ",
         in_words(kind.value_or(Kind::other), name));
  }
  const auto described = [&fitting](std::size_t at) {
    return concat("the ", name_of(fitting[at]->kind), ' ', quote(fitting[at]->name));
  };
  fail(HttpStatus::conflict, quote(name), " fits ", fitting.size(), " readers, such as ", described(0), " and ",
       described(1), "; give the kind or the whole name");
}

void measure(Call& call, const TopicPtr& topic, Callback<void(const SummaryPtr&)> next) {
  tally(call, topic, std::make_shared<std::size_t>(0), [next = std::move(next)](const SummaryPtr& summary) {
    if (is_gone(*summary)) throw Failure(*summary->problem);
    next(summary);
  });
}

void measure_whole(Call& call, const TopicPtr& topic, Callback<void(const SummaryPtr&)> next) {
  measure(call, topic, [next = std::move(next)](const SummaryPtr& summary) {
    if (summary->problem) throw Failure(*summary->problem);
    next(summary);
  });
}

Timestamp as_of(const Call& call, const Summaries& summaries) {
  Timestamp oldest = call.broker().loop().now();
  for (const SummaryPtr& summary : summaries) oldest = std::min(oldest, summary->as_of);
  return oldest;
}

Json rate_json(const Flow& flow) {
  return Json::object({{"messages_per_second", flow.records_per_second}, {"bytes_per_second", flow.bytes_per_second}});
}

Census::Census(Loop& loop) : forget_(loop.make_timer([this] { kept_.clear(); })) {}

void Census::take(Call& call, std::vector<TopicPtr> topics, bool details, Callback<void(const Summaries&)> next) {
  std::int64_t partitions = 0;
  for (const TopicPtr& topic : topics) partitions += topic->partitions;
  const bool keeps = !details && partitions > kAlwaysFreshPartitions;
  const bool reuses = !call.flag("fresh") && keeps;
  const Timestamp oldest = call.broker().loop().now() - partitions * kKeptMsPerPartition;
  const auto standings = details ? std::make_shared<std::size_t>(0) : nullptr;
  const auto found = std::make_shared<Summaries>(topics.size());
  auto piece = [this, &call, topics = std::move(topics), keeps, reuses, oldest, standings, found](std::size_t number,
                                                                                                  Done<> done) {
    const TopicPtr& topic = topics[number];
    const std::pair key(call.client().identity().user, topic->id);
    const auto kept = kept_.find(key);
    if (reuses && kept != kept_.end() && kept->second->as_of >= oldest && kept->second->topic == topic) {
      (*found)[number] = kept->second;
      return done({});
    }
    tally(call, topic, standings, [this, key, keeps, found, number, done = std::move(done)](const SummaryPtr& summary) {
      kept_.erase(key);
      if (!is_gone(*summary)) (*found)[number] = summary;
      if (keeps && !summary->problem && kept_.size() < kMaxKeptTopics) {
        kept_[key] = summary;
        if (!forget_->armed()) forget_->arm(kLongestKept);
      }
      done({});
    });
  };
  call.each(found->size(), std::move(piece), [found, next = std::move(next)] {
    std::erase(*found, nullptr);
    next(*found);
  });
}

}  // namespace braid::admin::own
