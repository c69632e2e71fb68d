#pragma once
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "braid/access.h"
#include "braid/consumer.h"
#include "braid/filters.h"
#include "braid/producer.h"
#include "braid/reader.h"
#include "braid/topic.h"

namespace braid {

class Monitor;
class Operations;
class Schemas;
class Tenancy;
class Transactions;
class Users;

enum class TopicRemoval : std::uint8_t {
  always,
  unless_shared,  // Fail as busy if another handler has used the topic.
};

struct Admission {
  std::string name;  // What the client calls itself, for operators.
  // The core is ending the connection: denied if the user is gone or the credentials have expired, fenced if an
  // operator said so. Send last words and close the transport. Optional; the core closes it otherwise.
  Callback<void(const Error&)> on_evicted;
};

// What is left of the time for which a rate holds a client back.
struct Throttling {
  Duration publishing{0};
  Duration reading{0};
};

// The broker as one user sees it. Every call passes the Authorizer, and may fail as denied. So does
// each append, publish and read; a Consumer is checked when it is made, and closed when it loses the right.
//
// A client and its handles belong to the shard that made them. No call blocks. Destroying a handle
// silences its callbacks, and destroying the client silences those of all its calls and handles, so
// a callback may capture the object that owns them. Either may be destroyed from inside a callback.
class Client {
 public:
  virtual ~Client() = default;

  virtual const Identity& identity() const = 0;
  // For resources that only the handler knows.
  virtual Status authorize(Action action, const Resource& resource) const = 0;

  // For a client with a transport, once it has logged in. Fails as limit_reached if its namespace has all the
  // connections that it may. So does a first produce or consume in any other namespace.
  virtual Status admit(Admission admission) = 0;
  // The same user has logged in again: takes the new Identity::expires_at.
  virtual void renew(Timestamp expires_at) = 0;
  // The core enforces rates by itself: it delays appends, reads and deliveries, and stops reading from the transport.
  // This is for a protocol that tells its clients.
  virtual Throttling throttling() const = 0;

  // By name. A new one is durable, and known to every shard, when the call completes. It fails as already_exists
  // or invalid_argument.
  virtual std::vector<std::string> list_namespaces() const = 0;
  virtual void create_namespace(std::string space, Done<> done) = 0;

  // Topics. Look-ups use this shard's copy; a change completes once every shard has it.
  virtual Result<TopicPtr> find_topic(const TopicName& name) const = 0;
  virtual Result<TopicPtr> find_topic(const TopicId& id) const = 0;
  // The shared topics of a namespace, by name.
  virtual std::vector<TopicPtr> list_topics(std::string_view space) const = 0;
  virtual std::vector<TopicPtr> list_private_topics(std::string_view space, std::string_view handler) const = 0;
  // Finds the topic, or makes it by first use if its namespace allows that (else not_found).
  virtual void open_topic(TopicSpec spec, Done<TopicPtr> done) = 0;
  // Fails as already_exists, invalid_argument, limit_reached, or not_found for an unknown namespace.
  virtual void create_topic(TopicSpec spec, Done<TopicPtr> done) = 0;
  virtual void alter_topic(const TopicPtr& topic, TopicChange change, Done<TopicPtr> done) = 0;
  virtual void delete_topic(const TopicPtr& topic, TopicRemoval removal, Done<> done) = 0;
  // Moves a partition's start up to `offset`, or to its end for kLatest, whoever still waits for those
  // records. Gives the start; fails as out_of_range past the end.
  virtual void delete_records(const TopicPtr& topic, PartitionIndex partition, Offset offset, Done<Offset> done) = 0;

  // Writing and reading. These fail as not_found for a partition that the topic lacks.
  virtual Result<std::unique_ptr<Producer>> producer(const TopicPtr& topic, PartitionIndex partition) = 0;
  virtual std::unique_ptr<Publisher> publisher(PublisherOptions options) = 0;
  virtual Result<std::unique_ptr<Reader>> reader(const TopicPtr& topic, PartitionIndex partition) = 0;

  // Subscriptions. A change is durable when it completes. Creating one that exists changes nothing.
  virtual void create_subscription(SubscriptionRef subscription, SubscriptionOptions options, Done<> done) = 0;
  // The rules hold for the records that already wait, too.
  virtual void set_rules(SubscriptionRef subscription, SubscriptionRules rules, Done<> done) = 0;
  virtual void delete_subscription(SubscriptionRef subscription, SubscriptionRemoval removal, Done<> done) = 0;
  // Sees the effect of this client's earlier publishes and acknowledgements.
  virtual void subscription_status(SubscriptionRef subscription, Done<SubscriptionStatus> done) = 0;
  // Makes exactly the records from `offset` on unacknowledged, and closes the consumers. A
  // while_consumed subscription ends with them.
  virtual void seek_subscription(SubscriptionRef subscription, Offset offset, Done<> done) = 0;
  // Acknowledges all that is ready, and says how many records that was.
  virtual void purge_subscription(SubscriptionRef subscription, Done<std::int64_t> done) = 0;
  // No callback in `options` runs before `done`.
  virtual void subscribe(SubscriptionRef subscription, ConsumerOptions options,
                         Done<std::unique_ptr<Consumer>> done) = 0;

  // Filters, in the client's namespace. Once a change completes, it holds for every later publish.
  virtual void change_filters(FilterChange change, Done<> done) = 0;
  // Drops its filters and all that waits for it. Succeeds if there is no such subscriber.
  virtual void delete_subscriber(std::string subscriber, Done<> done) = 0;
  virtual std::vector<Filter> filters_of(std::string_view subscriber) const = 0;
  // Of this handler's subscribers. Needs the right to describe the namespace.
  virtual void filter_statistics(Done<FilterStatistics> done) = 0;
  // Consumers of one subscriber share its records. The subscriber need not exist yet. Of `options`,
  // only on_deliveries and on_closed count. Records that wait may match no present filter.
  virtual std::unique_ptr<Consumer> consume_matches(std::string subscriber, ConsumerOptions options) = 0;
  // Sees every publish that the filters in force at this call do not.
  virtual void find_retained(std::string filter, Done<std::vector<Retained>> done) = 0;

  // Sends `request` to one of this handler's Homes in the client's namespace, if the user may
  // consume from the resource of that kind and key. Calls from one shard arrive in order. Besides
  // the Home's own answer, a call can end as moved or outcome_unknown; either way the Home may have
  // acted on it, so make requests safe to repeat.
  virtual void call_home(std::string_view kind, std::string key, std::string request, Done<std::string> done) = 0;

  // Each is in the header of its name, and is part of the client.
  virtual Transactions& transactions() = 0;
  virtual Schemas& schemas() = 0;
  virtual Tenancy& tenancy() = 0;
  virtual Operations& operations() = 0;
  virtual Users& users() = 0;
  virtual Monitor& monitor() = 0;
};

}  // namespace braid
