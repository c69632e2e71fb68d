#include <list>
#include <map>
#include <unordered_map>

#include "access/crypto.h"
#include "braid/formats.h"
#include "braid/hash.h"
#include "braid/subject.h"
#include "braid/text.h"
#include "broker/gatekeeper.h"
#include "broker/handles.h"
#include "broker/namespaces.h"
#include "broker/partition.h"
#include "broker/subject_mapping.h"
#include "broker/ticket_book.h"
#include "broker/topic_directory.h"

namespace braid::broker {
namespace {

// Larger entries would make one consumer's read, and one foreign batch, needlessly big.
constexpr std::size_t kEntryBytes = std::size_t{512} << 10;
constexpr std::string_view kIdHeader = "x-deduplication-header";

std::size_t size_besides_value(const Record& record) {
  std::size_t bytes = record.key.value_or("").size() + record.subject.size() + record.origin_data.size();
  for (const Header& header : record.headers) bytes += header.name.size() + header.value.size();
  return bytes;
}

// A Publisher's work, which goes on after the handle is gone.
class Publishing : public std::enable_shared_from_this<Publishing> {
 public:
  Publishing(std::shared_ptr<ClientCore> core, PublisherOptions options)
      : core_(std::move(core)), options_(std::move(options)) {}

  void silence() {
    silenced_ = true;
    if (core_->has_node()) flush();
  }

  Ticket publish(const TopicPtr& topic, const Record& record, const std::optional<Token>& token,
                 bool matchable = true) {
    if (waiting_.empty()) {
      place(topic, record, token, matchable);
    } else {
      wait(std::make_shared<Destination>(topic), record, token, matchable);
    }
    return ++issued_;
  }

  Ticket publish_by_subject(const Record& record, const std::optional<Token>& token) {
    const SubjectRule* rule = core_->shard().commons.subjects->rule_for(core_->identity().space, record.subject);
    if (rule == nullptr || rule->key_levels.empty()) return route(record, rule, token);
    const std::string key = key_for(*rule, record.subject);
    Record keyed = record;
    keyed.key = key;
    return route(keyed, rule, token);
  }

  void spend(const Token& token) {
    for (auto [use, end] = token_uses_.equal_range(token.slot); use != end;) {
      if (use->second.generation != token.generation) {
        ++use;
        continue;
      }
      spent_[use->second.partition].push_back(token);
      use = token_uses_.erase(use);
    }
    if (spent_.size() <= 2 * spent_after_pruning_) return;
    // A deleted topic gets no entry for them to ride on.
    std::erase_if(spent_, [this](const auto& spent) { return !core_->shard().topics->find(spent.first.topic); });
    spent_after_pruning_ = spent_.size();
  }

 private:
  // Unset while the topic is being made.
  using Destination = std::optional<Result<TopicPtr>>;

  // A record that must wait for its own topic, or behind one that does.
  struct Waiting {
    std::shared_ptr<Destination> destination;
    Batch record;
    std::optional<Token> token;
    bool matchable;
  };

  // This turn's records for one partition.
  struct Lane {
    Status allowed;
    BatchBuilder builder;
    std::vector<TicketBook::Run> tickets;
    std::vector<std::optional<Token>> tokens;
    bool has_subjects = false;
    bool matchable = true;
    bool has_ids = false;  // The tokens are of kMessageIds.
  };

  struct TokenUse {
    std::uint64_t generation;
    PartitionId partition;
  };

  Ticket route(const Record& record, const SubjectRule* rule, const std::optional<Token>& token) {
    const std::string_view level = first_level(record.subject);
    if (last_topic_ && rule == last_rule_ && level == last_level_ && is_subject(record.subject)) {
      return publish(last_topic_, record, token);
    }

    const std::shared_ptr<Destination> destination = destination_for(record.subject, rule);
    if (!*destination || !**destination) {
      wait(destination, record, token, true);
      return ++issued_;
    }
    last_rule_ = rule;
    last_level_ = level;
    last_topic_ = ***destination;
    request_flush();  // That forgets the topic again, which may be deleted by the next turn.
    return publish(last_topic_, record, token);
  }

  std::shared_ptr<Destination> destination_for(std::string_view subject, const SubjectRule* rule) {
    const std::string& space = core_->identity().space;
    if (!is_subject(subject)) {
      return std::make_shared<Destination>(Error{Errc::invalid_argument, concat(quote(subject), " is not a subject")});
    }
    const TopicDirectory& topics = *core_->shard().topics;
    const Options& options = core_->shard().commons.options;
    TopicName name{space, rule != nullptr ? rule->topic : std::string(usual_topic_for(subject))};
    TopicPtr topic = topics.find(name);
    if (!topic && rule == nullptr && !making_.contains(name.local) &&
        (!core_->shard().namespaces->makes_topics_by_use(space) ||
         topics.made_for_subjects() >= options.max_subject_topics)) {
      name.local = kOverflowTopic;
      topic = topics.find(name);
    }
    const Status allowed = core_->authorize(Action::produce, Resource{"subject", space, subject, name.local});
    if (!allowed) return std::make_shared<Destination>(allowed.error());
    if (topic) return std::make_shared<Destination>(std::move(topic));

    std::shared_ptr<Destination>& destination = making_[name.local];
    if (!destination) {
      destination = std::make_shared<Destination>();
      make_topic(name, name.local, rule == nullptr && name.local != kOverflowTopic);
    }
    return destination;
  }

  // Unless it is `limited`, the topic does not count towards topics.max_from_subjects.
  void make_topic(const TopicName& name, const std::string& wanted, bool limited) {
    auto on_made = [self = shared_from_this(), space = name.space, wanted, limited](Result<TopicPtr> topic) {
      if (topic.is(Errc::limit_reached) && limited)
        return self->make_topic({space, std::string(kOverflowTopic)}, wanted, false);
      self->making_.extract(wanted).mapped()->emplace(std::move(topic));
      self->place_waiting();
    };
    Done<TopicPtr> reply = core_->shard().reply<TopicPtr>(Errc::unavailable, std::move(on_made));
    if (const Status allowed = core_->authorize(Action::create, name); !allowed) return reply(allowed.error());
    Use use = core_->use();
    use.writes_subjects = true;
    core_->send_to_registrar([name, use = std::move(use), limited,
                              reply = std::move(reply)](Registrar& registrar) mutable {
      registrar.create({name}, std::move(use), limited ? Creation::for_subjects : Creation::or_find, std::move(reply));
    });
  }

  void wait(std::shared_ptr<Destination> destination, const Record& record, const std::optional<Token>& token,
            bool matchable) {
    BatchBuilder copy;
    copy.add(record);
    waiting_.push_back({std::move(destination), copy.finish(), token, matchable});
    core_->charge(waiting_.back().record.body.size());
    place_waiting();
  }

  void place_waiting() {
    for (; !waiting_.empty() && *waiting_.front().destination; waiting_.pop_front()) {
      const Waiting& next = waiting_.front();
      const Result<TopicPtr>& topic = **next.destination;
      const Result<RecordsPtr> copy = topic ? decode(std::make_shared<const Entry>(Entry{next.record})) : topic.error();
      copy ? place(*topic, (*copy)->all().front(), next.token, next.matchable) : refuse(copy.error());
      core_->discharge(next.record.body.size());
    }
  }

  // Each call of place() or refuse() settles the fate of the next ticket.
  void refuse(Error error) {
    ++placed_;
    book_.open_round().failures.push_back({{placed_, placed_}, std::move(error)});
    request_flush();
  }

  void place(const TopicPtr& topic, const Record& record, const std::optional<Token>& token, bool matchable) {
    request_flush();
    if (!current_ || topic->id != current_->id) look_up(topic);
    const std::size_t value_bytes = record.value.value_or("").size();
    const std::size_t bytes = value_bytes + size_besides_value(record);
    const std::size_t limit = current_->max_message_bytes();
    if (value_bytes > limit || bytes > limit + kMessageOverheadBytes)
      return refuse(message_too_large(*current_, bytes));
    if (restricted_) {
      if (const Status allowed = core_->authorize_subject(*current_, record); !allowed) return refuse(allowed.error());
    }

    // A record with a token may come back on purpose, as a dead letter does.
    const std::optional<Token> id = token ? std::nullopt : id_of(record);
    PartitionId partition{current_->id, 0};
    if (current_->partitions > 1) {
      const std::uint64_t choice = id ? id->slot : turns_;
      partition.index =
          record.key ? partition_for_key(*record.key, current_->partitions) : choice % current_->partitions;
    }
    Lane& lane = lane_for(partition);
    if (!lane.allowed) return refuse(lane.allowed.error());
    if (allowance_.limited()) {
      const Status paid =
          core_->throttle().pay_for_publishing(*current_, allowance_, {1, static_cast<std::int64_t>(bytes)});
      if (!paid) return refuse(paid.error());
    }
    const bool other_tokens = (token || id) && !lane.tokens.empty() && lane.has_ids != id.has_value();
    if (lane.builder.count() > 0 &&
        (lane.builder.size() + bytes > kEntryBytes || lane.matchable != matchable || other_tokens)) {
      send(partition, lane);
    }
    lane.matchable = matchable;

    if (token || id) {
      lane.has_ids = id.has_value();
      lane.tokens.resize(lane.builder.count());
      lane.tokens.push_back(id ? id : token);
    }
    if (token) token_uses_.emplace(token->slot, TokenUse{token->generation, partition});
    lane.builder.add(record);
    lane.has_subjects |= matchable && !record.subject.empty();
    ++placed_;
    if (lane.tickets.empty() || lane.tickets.back().last + 1 != placed_) lane.tickets.push_back({placed_, placed_});
    lane.tickets.back().last = placed_;
  }

  std::optional<Token> id_of(const Record& record) const {
    const auto header = std::ranges::find(record.headers, kIdHeader, &Header::name);
    if (header == record.headers.end()) return std::nullopt;
    const std::string id = header_text(*header);
    if (id.empty() || core_->shard().namespaces->policy_in_force(*current_).deduplication != 1) return std::nullopt;
    const std::string hash = access::digest(access::Digest::sha256, id);
    ByteReader in(hash);
    return Token{in.read<std::uint64_t>(), in.read<std::uint64_t>()};
  }

  // The handler's copy of a topic may be from before it grew or changed its limit.
  void look_up(const TopicPtr& topic) {
    current_ = core_->shard().topics->find(topic->id);
    if (!current_) current_ = topic;
    restricted_ = core_->shard().gatekeeper->checks_subjects(core_->identity(), current_->name);
    allowance_ = core_->shard().rates->allowance(*current_, Direction::publish);
  }

  Lane& lane_for(const PartitionId& partition) {
    if (last_lane_ == nullptr || last_lane_->first != partition) {
      const auto [lane, fresh] = lanes_.try_emplace(partition);
      if (fresh) lane->second.allowed = core_->authorize(Action::produce, current_->name);
      last_lane_ = &*lane;
    }
    return last_lane_->second;
  }

  void send(const PartitionId& partition, Lane& lane) {
    AppendRequest request{lane.builder.finish(), {}, core_->use().handler, lane.matchable};
    request.respects_limits = options_.respects_limits;
    const bool has_ids = std::exchange(lane.has_ids, false);
    auto spent = has_ids ? decltype(spent_)::node_type() : spent_.extract(partition);
    if (!lane.tokens.empty() || spent) {
      lane.tokens.resize(request.batch.count);
      request.mark = {.kind = Mark::Kind::tokens,
                      .producer = has_ids ? std::string(kMessageIds) : options_.producer,
                      .tokens = std::exchange(lane.tokens, {})};
      if (spent) request.mark.spent_tokens = std::move(spent.mapped());
    }
    core_->record_use(partition.topic, lane.has_subjects);

    TicketBook::Round& round = book_.open_round();
    ++round.appends;
    auto on_appended = [self = shared_from_this(), &round,
                        tickets = std::exchange(lane.tickets, {})](Result<Appended> appended) {
      if (!appended) {
        for (const TicketBook::Run& run : tickets) round.failures.push_back({run, appended.error()});
      }
      std::uint64_t left_out = appended ? appended->left_out : 0;
      for (auto run = tickets.rbegin(); left_out > 0; ++run) {
        const std::uint64_t count = std::min(left_out, run->last - run->first + 1);
        round.failures.push_back(
            {{run->last - count + 1, run->last}, Error{Errc::limit_reached, "a subscription is full"}});
        left_out -= count;
      }
      --round.appends;
      self->report();
    };
    send_append(core_, partition, std::move(request), {}, std::move(on_appended));
  }

  void request_flush() {
    if (!std::exchange(flush_requested_, true)) core_->flush_later([self = shared_from_this()] { self->flush(); });
  }

  void flush() {
    if (!std::exchange(flush_requested_, false)) return;
    for (auto& [partition, lane] : lanes_) {
      if (lane.builder.count() > 0) send(partition, lane);
    }
    lanes_.clear();
    last_lane_ = nullptr;
    current_ = last_topic_ = nullptr;
    ++turns_;

    if (placed_ == flushed_) return;
    flushed_ = placed_;
    const bool nothing_to_wait_for = book_.open_round().appends == 0;
    book_.end_round(placed_);
    if (nothing_to_wait_for) core_->shard().loop.post([self = shared_from_this()] { self->report(); });
  }

  void report() {
    for (const TicketBook::Report& report : book_.take_reports()) {
      if (silenced_ || core_->closed() || !options_.on_settled) return;
      options_.on_settled(report.tickets.first, report.tickets.last, report.outcome);
    }
  }

  std::shared_ptr<ClientCore> core_;
  PublisherOptions options_;
  bool silenced_ = false;

  Ticket issued_ = 0;
  Ticket placed_ = 0;
  Ticket flushed_ = 0;
  TicketBook book_;

  std::map<PartitionId, Lane> lanes_;
  bool flush_requested_ = false;
  PartitionIndex turns_ = 0;  // Records without a key stay together for a turn.

  // What the previous record of this turn found, since the next mostly goes the same way.
  std::pair<const PartitionId, Lane>* last_lane_ = nullptr;
  TopicPtr current_;
  bool restricted_ = false;
  Allowance allowance_;
  const SubjectRule* last_rule_ = nullptr;
  std::string last_level_;
  TopicPtr last_topic_;

  std::list<Waiting> waiting_;
  std::map<std::string, std::shared_ptr<Destination>> making_;

  std::unordered_multimap<std::uint64_t, TokenUse> token_uses_;  // By slot.
  std::map<PartitionId, std::vector<Token>> spent_;              // They ride on the partition's next entry.
  std::size_t spent_after_pruning_ = 0;
};

class PublisherHandle final : public Publisher {
 public:
  explicit PublisherHandle(std::shared_ptr<Publishing> work) : work_(std::move(work)) {}
  ~PublisherHandle() override { work_->silence(); }

  Ticket publish(const TopicPtr& topic, const Record& record, std::optional<Token> token) override {
    return work_->publish(topic, record, token);
  }
  Ticket publish_copy(const TopicPtr& topic, const Record& record, std::optional<Token> token) override {
    return work_->publish(topic, record, token, false);
  }
  Ticket publish_by_subject(const Record& record, std::optional<Token> token) override {
    return work_->publish_by_subject(record, token);
  }
  void spend(Token token) override { work_->spend(token); }

 private:
  std::shared_ptr<Publishing> work_;
};

}  // namespace

std::unique_ptr<Publisher> make_publisher(std::shared_ptr<ClientCore> core, PublisherOptions options) {
  return std::make_unique<PublisherHandle>(std::make_shared<Publishing>(std::move(core), std::move(options)));
}

}  // namespace braid::broker
