#include "mqtt/group_home.h"

#include <map>
#include <utility>
#include <vector>

#include "braid/logging.h"
#include "mqtt/fifo.h"
#include "mqtt/home_call.h"
#include "mqtt/session_calls.h"

namespace braid::mqtt {
namespace {

// Leads the value of kGroupKey, and covers the whole Table.
constexpr char kFormatVersion = 1;
constexpr std::string_view kGroupKey = "group";
constexpr std::string_view kMemberPrefix = "member/";

// A session notes a group before it joins, and repeats its call until it is answered. So this Home works
// only when it is called, and each round of calls also finishes what a crash cut short.
//
// A member saves a QoS 2 delivery as its claim, and only then acknowledges the record in the core. A
// crash may come between the two. But every member must then join or leave before it consumes or
// forgets anything, and a new Home answers neither until it has acknowledged all claims itself.
class GroupHome final : public Home {
 public:
  GroupHome(Broker& broker, const Options& options, HomeContext& context)
      : broker_(broker), options_(options), context_(context) {
    const std::optional<std::string_view> stored = table().get(kGroupKey);
    if (!stored) return;
    readable_ = stored->starts_with(kFormatVersion);
    if (!readable_) return;
    id_ = parse_group_id(stored->substr(1));
    table().scan(kMemberPrefix, [this](std::string_view, std::string_view value) {
      const Result<GroupCall> member = parse_group_call(value);
      readable_ = readable_ && member;
      if (member) note(*member);
    });
    claims_open_ = !members_.empty();
  }

  void on_call(std::string_view request, Reply reply) override {
    if (!readable_) {
      return reply(Error{Errc::unsupported, concat(describe(), " is stored in an unknown format, and left unchanged")});
    }
    Result<GroupCall> call = parse_group_call(request);
    if (!call) return reply(call.error());
    calls_.push({std::move(*call), std::move(reply)});
    advance();
  }

 private:
  struct Call {
    GroupCall request;
    Reply reply;
  };

  Table& table() { return context_.table(); }
  std::string describe() const { return concat("MQTT subscription ", quote(context_.key()), " in ", context_.space()); }
  std::string subscriber() const { return group_name(context_.key(), id_); }

  void note(const GroupCall& call) {
    if (const auto old = members_.extract(call.member); old && old.mapped().keeps_messages) --keepers_;
    if (!call.join) return;
    members_.emplace(call.member, call);
    if (call.keeps_messages) ++keepers_;
  }

  void advance() {
    if (client_) return;
    if (calls_.empty()) return context_.retire();
    client_ = connect_internally(broker_, context_.space());
    if (claims_open_) return gather_claims();
    // A group that has lost its last member ends before anyone can join it again.
    while (!calls_.empty() && (id_ == kNoGroup || !members_.empty())) {
      apply(calls_.front().request);
      round_.push_back(std::move(calls_.front().reply));
      calls_.pop();
    }
    table().commit(lifetime_.guard([this] { members_.empty() ? end_group() : put_filter(); }));
  }

  void apply(const GroupCall& call) {
    if (call.join && id_ == kNoGroup) {
      id_ = broker_.unique_id();
      table().put(kGroupKey, kFormatVersion + encode_group_id(id_));
    }
    note(call);
    const std::string key = concat(kMemberPrefix, call.member);
    if (!call.join) {
      table().erase(key);
    } else if (std::string value = encode(call); table().get(key) != value) {
      table().put(key, std::move(value));
    }
  }

  void put_filter() {
    const bool keep_offline = keepers_ > 0;
    if (keeps_offline_ == keep_offline) return finish_step({});
    keeps_offline_.reset();
    FilterChange change{.subscriber = subscriber(), .max_backlog = options_.max_backlog};
    change.add.push_back({std::string(filter_of_share(context_.key()).value_or("")), keep_offline});
    client_->change_filters(std::move(change), [this, keep_offline](const Status& outcome) {
      if (outcome) keeps_offline_ = keep_offline;
      finish_step(outcome);
    });
  }

  void end_group() {
    if (id_ == kNoGroup) return finish_step({});
    keeps_offline_.reset();
    client_->delete_subscriber(subscriber(), [this](const Status& outcome) {
      if (!outcome) return finish_step(outcome);
      id_ = kNoGroup;
      table().clear();
      table().commit(lifetime_.guard([this] { finish_step({}); }));
    });
  }

  void gather_claims() {
    consumer_ = client_->consume_matches(subscriber(), {.on_deliveries = [](std::span<Delivery>) {}});
    for (const auto& [name, member] : members_) {
      inquiries_[name] = std::make_unique<HomeCall>(
          broker_.loop(), *client_, kSessionKind, std::string(client_id_of(name)), encode(AskClaims{id_}),
          [this, session = name](const Result<std::string>& answer) { on_claims(session, answer); });
    }
  }

  void on_claims(const std::string& session, const Result<std::string>& answer) {
    if (answer) {
      for (const auto& [source, offset] : parse_claims(*answer)) consumer_->acknowledge(source, {offset, offset + 1});
    } else if (is_passing(answer.error().code)) {
      return finish_step(answer.error());
    } else {
      write_log(LogLevel::warning, concat(describe(), " may repeat what its member ", quote(session),
                                          " had in flight: ", answer.error().message));
    }
    inquiries_.erase(session);
    if (!inquiries_.empty()) return;
    consumer_->sync([this](const Status& outcome) {
      claims_open_ = !outcome;
      finish_step(outcome);
    });
  }

  void finish_step(const Status& outcome) {
    // Someone must hear of a failure, or the step would be tried for ever.
    if (!outcome && round_.empty()) {
      round_.push_back(std::move(calls_.front().reply));
      calls_.pop();
    }
    for (const Reply& reply : std::exchange(round_, {})) {
      reply(outcome ? Result<std::string>(encode_group_id(id_)) : outcome.error());
    }
    inquiries_.clear();
    consumer_.reset();
    client_.reset();
    // It stays while it has members, so that it need not ask them again.
    if (!calls_.empty() || members_.empty()) advance();
  }

  Broker& broker_;
  const Options& options_;
  HomeContext& context_;
  bool readable_ = true;
  GroupId id_ = kNoGroup;
  std::map<std::string, GroupCall> members_;  // How each joined, by its session's name.
  std::size_t keepers_ = 0;
  std::optional<bool> keeps_offline_;  // Of the filter in the core, if that is known.
  bool claims_open_ = false;

  Fifo<Call> calls_;
  std::vector<Reply> round_;
  std::unique_ptr<Client> client_;  // Set while a step is under way.
  std::unique_ptr<Consumer> consumer_;
  std::map<std::string, std::unique_ptr<HomeCall>> inquiries_;  // To the members' sessions.
  Lifetime lifetime_;
};

}  // namespace

std::unique_ptr<Home> make_group_home(Broker& broker, const Options& options, HomeContext& context) {
  return std::make_unique<GroupHome>(broker, options, context);
}

}  // namespace braid::mqtt
