#include "amqp/policies/policy_home.h"

#include <algorithm>
#include <deque>
#include <set>
#include <utility>
#include <vector>

#include "amqp/in_parallel.h"
#include "amqp/queue_home.h"
#include "braid/logging.h"
#include "braid/text.h"

namespace braid::amqp {
namespace {

constexpr std::string_view kIntentKey = "intent";  // The request that has begun.
constexpr std::size_t kQueuesAtOnce = 64;
constexpr Duration kRetryDelay{1000};

std::vector<Policy> decode_changes(std::string_view request) {
  std::vector<Policy> changes;
  ByteReader in = open_stored(request);
  for (std::uint64_t left = in.varint(); left > 0; --left) changes.push_back(decode_policy(in.sized()));
  return changes;
}

class PolicyHome final : public Home {
 public:
  PolicyHome(Broker& broker, Topology& topology, HomeContext& context)
      : broker_(broker),
        topology_(topology),
        vhost_(topology.vhost(context.space())),
        context_(context),
        table_(context.table()),
        retry_(broker.loop().make_timer([this] { advance(); })) {
    broker.loop().post(lifetime_.guard([this] { advance(); }));
  }

  void on_call(std::string_view request, Reply reply) override {
    waiting_.emplace_back(request, std::move(reply));
    advance();
  }

 private:
  void advance() {
    while (!busy_ && !table_.get(kIntentKey)) {
      if (waiting_.empty()) return context_.retire();
      auto [request, reply] = std::move(waiting_.front());
      waiting_.pop_front();
      if (!fits(decode_changes(request))) {
        reply(Error{Errc::limit_reached, concat("a vhost may have ", kMaxPolicies, " policies")});
        continue;
      }
      reply_ = std::move(reply);
      table_.put(kIntentKey, std::move(request));
    }
    if (std::exchange(busy_, true)) return;
    changes_ = decode_changes(table_.get(kIntentKey).value_or(""));
    failure_ = {};
    table_.commit([this] { store(); });
  }

  bool fits(const std::vector<Policy>& changes) const {
    const Policies& present = vhost_.policies();
    std::map<PolicyRank, std::set<std::string_view>> added;
    for (const Policy& change : changes) {
      if (!change.definition.empty() && !present.find(change.rank, change.name)) added[change.rank].insert(change.name);
    }
    return std::ranges::all_of(
        added, [&](const auto& rank) { return present.all(rank.first).size() + rank.second.size() <= kMaxPolicies; });
  }

  void store() {
    topology_.apply(vhost_, vhost_.change(changes_), lifetime_.guard([this](const Status& status) {
      failure_ = status;
      status ? visit_queues() : finish();
    }));
  }

  // A queue that is published from now on is looked at by its own Home.
  void visit_queues() {
    std::vector<std::string> names;
    for (const auto& [name, queue] : vhost_.queues()) names.push_back(name);
    const std::size_t count = names.size();
    in_parallel(
        broker_.loop(), lifetime_, count, kQueuesAtOnce,
        [this, names = std::move(names)](std::size_t index, std::function<void()> next) {
          const Queue* queue = vhost_.queue(names[index]);
          queue != nullptr&& is_concerned(*queue) ? visit(*queue, std::move(next)) : next();
        },
        [this] { finish(); });
  }

  bool is_concerned(const Queue& queue) const {
    return std::ranges::any_of(changes_, [&](const Policy& change) {
      if (change.name == queue.policy.name || change.name == queue.policy.operator_name) return true;
      const Policies::Rule* rule = vhost_.policies().find(change.rank, change.name);
      return rule != nullptr && rule->pattern.matches(queue.name);
    });
  }

  void visit(const Queue& queue, std::function<void()> next) {
    if (!caller_) caller_.emplace(broker_, internal_identity(vhost_.space()), nullptr);
    call_queue_home(*caller_, QueueStep::follow_policy, queue, {},
                    [this, next = std::move(next)](const Result<std::string>& followed) {
                      if (!followed) failure_ = followed.error();
                      next();
                    });
  }

  // After a failure the intent stays, so the work is taken up again before any other.
  void finish() {
    caller_.reset();
    if (failure_) table_.erase(kIntentKey);
    table_.commit([this] {
      busy_ = false;
      if (const Reply reply = std::move(reply_)) failure_ ? reply(std::string()) : reply(failure_.error());
      if (failure_) return advance();
      write_log(LogLevel::warning, concat("amqp: a change of policy must wait: ", failure_.error().message));
      retry_->arm(kRetryDelay);
    });
  }

  Broker& broker_;
  Topology& topology_;
  const Vhost& vhost_;
  HomeContext& context_;
  Table& table_;

  std::deque<std::pair<std::string, Reply>> waiting_;
  bool busy_ = false;
  std::vector<Policy> changes_;
  Reply reply_;
  Status failure_;
  std::optional<Caller> caller_;
  std::unique_ptr<Timer> retry_;
  Lifetime lifetime_;
};

}  // namespace

void change_policies(Caller& caller, std::span<const Policy> changes, Done<std::string> done) {
  std::string request;
  ByteWriter out = start_stored(request);
  out.varint(changes.size());
  for (const Policy& change : changes) out.sized(encode(change));
  caller.call_home(kPolicyHome, "all", std::move(request), std::move(done));
}

std::unique_ptr<Home> make_policy_home(Broker& broker, Topology& topology, HomeContext& context) {
  return std::make_unique<PolicyHome>(broker, topology, context);
}

}  // namespace braid::amqp
