#include "amqp/bridge_home.h"

#include <algorithm>
#include <set>
#include <utility>
#include <vector>

#include "amqp/forwarding/republisher.h"
#include "amqp/message.h"
#include "amqp/wire.h"
#include "braid/subject.h"

namespace braid::amqp {
namespace {

// Its presence makes the core start this Home with the broker.
constexpr std::string_view kStartedKey = "started";
constexpr std::string_view kKeyPrefix = "user:";
constexpr Duration kResyncDelay{5000};

std::string subscriber_of(std::string_view user) { return concat("bridge/", user); }

template <typename Target>
void remove_all(std::vector<Target>& targets, std::vector<Target>& unwanted) {
  std::sort(unwanted.begin(), unwanted.end());
  std::erase_if(targets,
                [&unwanted](Target target) { return std::binary_search(unwanted.begin(), unwanted.end(), target); });
}

class BridgeHome final : public Home, private Republisher {
 public:
  // Starts paused until the first change of filters, which passes through every shard. By then the bridge that a
  // move ended has let go of its records, so later ones cannot overtake them.
  BridgeHome(Broker& broker, Vhost& vhost, Table& table, const std::string& user)
      : Republisher(broker, vhost,
                    {.identity = {user, vhost.space()},
                     .producer = subscriber_of(user),
                     .description = concat("the amq.topic bridge of user ", quote(user)),
                     .starts_paused = true}),
        user_(user),
        subscriber_(subscriber_of(user)),
        filters_(vhost.bridge_filters(user_)),
        table_(table),
        resync_(loop().make_timer([this] { sync_filters(); })) {
    filters_.listeners[this] = [this](const std::string& filter) { touch(filter); };
    for (const Filter& filter : caller().client().filters_of(subscriber_)) touch(filter.text);
    for (const auto& [filter, uses] : filters_.uses) touch(filter);
    start();
    if (touched_.empty()) resume();
  }

  ~BridgeHome() override { filters_.listeners.erase(this); }

  void on_call(std::string_view /*request*/, Reply reply) override {
    if (!table_.get(kStartedKey)) {
      std::string version;
      start_stored(version);
      table_.put(kStartedKey, std::move(version));
    }
    table_.commit([this, reply = std::move(reply)]() mutable {
      waiting_.push_back(std::move(reply));
      sync_filters();
    });
  }

 private:
  void touch(const std::string& filter) {
    if (touched_.empty()) loop().post(lifetime_.guard([this] { sync_filters(); }));
    touched_.insert(filter);
  }

  void sync_filters() {
    if (syncing_) return;
    std::vector<Reply> replies = std::exchange(waiting_, {});
    if (touched_.empty()) {
      for (const Reply& reply : replies) reply(std::string());
      return;
    }
    FilterChange change{.subscriber = subscriber_};
    for (const std::string& filter : touched_) {
      if (!filters_.uses.contains(filter)) {
        change.remove.push_back(filter);
      } else if (caller().client().authorize(Action::consume, {"filter", vhost().space(), filter})) {
        // A filter that the user has lost the right to would stop the others.
        change.add.push_back({filter});
      }
    }
    syncing_ = true;
    caller().repeat<void>(
        [change = std::move(change)](Client& client, Done<> done) { client.change_filters(change, std::move(done)); },
        [this, replies = std::move(replies), sent = std::exchange(touched_, {})](Status status) mutable {
          syncing_ = false;
          resume();
          for (const Reply& reply : replies) status ? reply(std::string()) : reply(status.error());
          if (status) return sync_filters();
          warn("cannot follow its bindings", status.error().message);
          touched_.merge(sent);
          resync_->arm(kResyncDelay);
        });
  }

  void subscribe(ConsumerOptions options, Done<std::unique_ptr<Consumer>> done) override {
    done(caller().client().consume_matches(subscriber_, std::move(options)));
  }

  void forward(const Record& record, const Delivery& delivery) override {
    // An AMQP publish was routed when it was made.
    if (delivery.entry->origin == kHandlerName || record.subject.empty()) return;
    swap_separators(record.subject, routing_key_);
    const std::string_view key = routing_key_;
    Record bridged = record;
    bridged.key = key;
    bridged.subject = {};
    bridged.retain = false;
    bridged.deliver_at = 0;
    bridged.origin_data = origin_data_;

    const Exchange& exchange = *vhost().exchange(kBridgeTopic);
    route_.record = others_.record = &bridged;
    // Of several users whose bindings lead to one queue, the first by name who gets the record makes the copy.
    vhost().route(exchange, {&key, 1}, record.headers, others_, [&](const Binding& binding) {
      return binding.user < user_ &&
             owners().may_read_subject(owners().acting_for(binding), record.subject, delivery.topic->name.local);
    });
    vhost().route(exchange, {&key, 1}, record.headers, route_, is_own_);
    remove_all(route_.queues, others_.queues);
    remove_all(route_.delaying, others_.delaying);
    std::erase_if(route_.queues, [&delivery](const Queue* queue) { return queue->topic == delivery.topic->id; });
    copy_along(route_, bridged, true);
  }

  bool serves(const Binding& binding) {
    if (binding.user != user_) return false;
    if (owners().acting_for(binding) == user_) return true;
    count_dropped(Drop::denied);
    return false;
  }

  const std::string user_;
  const std::string subscriber_;
  const std::string origin_data_ = bridged_origin_data();
  const Callback<bool(const Binding&)> is_own_ = [this](const Binding& binding) { return serves(binding); };
  BridgeFilters& filters_;
  Table& table_;

  std::set<std::string> touched_;  // Filters that the core may not have as the bindings want them.
  std::vector<Reply> waiting_;
  bool syncing_ = false;

  std::string routing_key_;
  Route route_;
  Route others_;

  std::unique_ptr<Timer> resync_;
  Lifetime lifetime_;
};

}  // namespace

void call_bridge_home(Caller& caller, Done<std::string> done) {
  caller.call_home(kBridgeHome, concat(kKeyPrefix, caller.client().identity().user), {}, std::move(done));
}

std::unique_ptr<Home> make_bridge_home(Broker& broker, Topology& topology, HomeContext& context) {
  return std::make_unique<BridgeHome>(broker, topology.vhost(context.space()), context.table(),
                                      context.key().substr(kKeyPrefix.size()));
}

}  // namespace braid::amqp
