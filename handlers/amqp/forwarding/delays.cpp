#include "amqp/forwarding/delays.h"

#include <algorithm>
#include <limits>
#include <stdexcept>
#include <utility>

#include "amqp/forwarding/delay_header.h"
#include "amqp/forwarding/draft.h"
#include "amqp/forwarding/republisher.h"
#include "amqp/wire.h"
#include "braid/authenticator.h"
#include "braid/users.h"

namespace braid::amqp {
namespace {

// Its presence makes the core start the Home with the broker.
constexpr std::string_view kStartedKey = "started";
constexpr std::string_view kKeyPrefix = "user:";
constexpr std::string_view kSubscription = "amqp-delays";

// No queue's name starts with "amq.", other than those that the server names.
TopicName topic_name(const std::string& space, std::string_view owner) {
  return {space, concat("amq.delayed.", owner), kHandlerName};
}

std::string_view owner_for(Broker& broker, const Client& client) {
  const std::string_view user = client.identity().user;
  return broker.authenticator().secured() && user != kInternalUser ? user : std::string_view();
}

class DelayHome final : public Home, private Republisher {
 public:
  DelayHome(Broker& broker, const Vhost& vhost, Table& table, const std::string& user)
      : Republisher(broker, vhost,
                    {.identity = user.empty() ? internal_identity(vhost.space()) : Identity{user, vhost.space()},
                     .producer = concat("delays/", user),
                     .description = concat("delayed delivery for user ", quote(user))}),
        topic_name_(topic_name(vhost.space(), user)),
        table_(table) {
    if (const std::optional<std::string_view> version = table_.get(kStartedKey)) {
      open_stored(*version);
    } else {
      std::string stored;
      start_stored(stored);
      table_.put(kStartedKey, std::move(stored));
    }
    // First, so that no crash can leave a topic that nothing serves.
    table_.commit([this] { start(); });
  }

  void on_call(std::string_view /*request*/, Reply reply) override {
    table_.commit([this, reply = std::move(reply)]() mutable {
      make_subscription([reply = std::move(reply)](Result<SubscriptionRef> made) {
        made ? reply(std::string()) : reply(made.error());
      });
    });
  }

 private:
  void make_subscription(Done<SubscriptionRef> done) {
    auto on_topic = [this, done = std::move(done)](Result<TopicPtr> topic) mutable {
      if (!topic) return done(topic.error());
      const SubscriptionRef subscription{*topic, std::nullopt, std::string(kSubscription)};
      keeper().repeat<void>(
          [subscription](Client& client, Done<> created) {
            client.create_subscription(subscription, {.rules = {.delays = true}}, std::move(created));
          },
          [subscription, done = std::move(done)](Status status) {
            status ? done(subscription) : done(status.error());
          });
    };
    keeper().ensure_topic({.name = topic_name_}, std::move(on_topic));
  }

  void subscribe(ConsumerOptions options, Done<std::unique_ptr<Consumer>> done) override {
    make_subscription(
        [this, options = std::move(options), done = std::move(done)](Result<SubscriptionRef> made) mutable {
          if (!made) return done(made.error());
          keeper().client().subscribe(std::move(*made), std::move(options), std::move(done));
        });
  }

  void forward(const Record& stored, const Delivery& delivery) override {
    ByteReader in = open_envelope(stored);
    const Exchange* exchange = vhost().exchange(in.sized());
    if (const std::int64_t id = in.zigzag(); exchange == nullptr || exchange->id != id)
      return count_dropped(Drop::unroutable);
    const Timestamp deliver_at = in.zigzag();
    const std::int64_t ttl = in.zigzag();
    Record published = stored;
    published.origin_data = in.rest();

    draft_.open(published, delivery.partition, true, {});
    negate_delay();
    Record due = draft_.finish(draft_.exchange());
    due.deliver_at = deliver_at;
    if (ttl >= 0) due.expires_at = loop().now() + ttl;
    route(*exchange, draft_.keys(), due, true);
    publish(*exchange, due);
  }

  static ByteReader open_envelope(const Record& stored) {
    try {
      return open_stored(stored.origin_data);
    } catch (const std::runtime_error& error) {
      refuse(Code::internal_error, error.what());
    }
  }

  void negate_delay() {
    const std::int64_t negated = -delay_in(draft_.header(kDelayHeader));
    const bool narrow = negated >= std::numeric_limits<std::int32_t>::min();
    delay_.clear();
    ByteWriter out(delay_);
    narrow ? out.write<std::int32_t>(static_cast<std::int32_t>(negated)) : out.write<std::int64_t>(negated);
    draft_.set_header({kDelayHeader, narrow ? HeaderType::int32 : HeaderType::int64, delay_});
  }

  const TopicName topic_name_;
  Table& table_;
  Draft draft_;
  std::string delay_;
};

}  // namespace

Result<TopicPtr> delay_topic(Broker& broker, Client& client) {
  return client.find_topic(topic_name(client.identity().space, owner_for(broker, client)));
}

void open_delay_topic(Broker& broker, Caller& caller, Done<> done) {
  caller.call_home(kDelayHome, concat(kKeyPrefix, owner_for(broker, caller.client())), {},
                   [done = std::move(done)](Result<std::string> answer) { done(answer ? Status() : answer.error()); });
}

Record delayed_record(const Exchange& exchange, const Record& record, Timestamp now, std::string& scratch) {
  scratch.clear();
  ByteWriter out = start_stored(scratch);
  out.sized(exchange.name);
  out.zigzag(exchange.id);
  out.zigzag(record.deliver_at);
  // A message starts to age when it reaches a queue.
  out.zigzag(record.expires_at == 0 ? -1 : std::max<std::int64_t>(record.expires_at - now, 0));
  out.bytes(record.origin_data);

  Record delayed = record;
  delayed.origin_data = scratch;
  delayed.subject = {};
  delayed.expires_at = 0;
  delayed.deliver_at = now + delay_in(find_header(record.headers, kDelayHeader));
  return delayed;
}

std::unique_ptr<Home> make_delay_home(Broker& broker, Topology& topology, HomeContext& context) {
  return std::make_unique<DelayHome>(broker, topology.vhost(context.space()), context.table(),
                                     context.key().substr(kKeyPrefix.size()));
}

}  // namespace braid::amqp
