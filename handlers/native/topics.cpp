#include "native/topics.h"

#include "braid/pulsar_names.h"
#include "braid/tenancy.h"
#include "braid/text.h"

namespace braid::native {
namespace {

// Clients count and find the transaction coordinators as this topic's partitions. There is one.
constexpr std::string_view kCoordinatorTopic = "persistent://pulsar/system/transaction_coordinator_assign";

void resolve(Link& link, std::string_view text, bool may_create, Done<PulsarTopic> done) {
  Result<TopicName> name = parse_pulsar_name(text, link.client->identity().space);
  if (!name) return done(name.error());
  Result<PulsarTopic> found = find_pulsar_topic(*link.client, *name);
  // The clients of a deleted partitioned topic must not bring its partitions back as topics.
  if (!found.is(Errc::not_found) || !may_create || names_a_partition(*name)) return done(std::move(found));
  TopicSpec spec = pulsar_topic_spec(std::move(*name));
  spec.transient = is_non_persistent(spec.name);
  link.client->open_topic(std::move(spec), [done = std::move(done)](Result<TopicPtr> opened) {
    if (!opened) return done(opened.error());
    done(PulsarTopic{*opened});
  });
}

// Asking makes no topic, so that one can still be created with partitions afterwards.
Result<PartitionIndex> count_partitions(Link& link, std::string_view text, bool may_be_made) {
  if (text == kCoordinatorTopic) return PartitionIndex{1};
  const Result<TopicName> name = parse_pulsar_name(text, link.client->identity().space);
  if (!name) return name.error();
  const Result<PulsarTopic> found = find_pulsar_topic(*link.client, *name);
  if (found) return !found->partition && found->topic->partitioned ? found->topic->partitions : PartitionIndex{0};
  const bool first_use_makes_it = may_be_made && found.is(Errc::not_found) && !names_a_partition(*name) &&
                                  link.broker.has_namespace(name->space) &&
                                  link.client->tenancy().makes_topics_by_use(name->space);
  if (!first_use_makes_it) return found.error();
  return PartitionIndex{0};
}

// The topic need not exist.
Status check_may_look_up(const Client& client, std::string_view text) {
  const Result<TopicName> name = parse_pulsar_name(text, client.identity().space);
  if (!name) return name.error();
  if (text.starts_with(kCoordinatorTopic)) return {};
  const Result<PulsarTopic> found = find_pulsar_topic(client, *name);
  return found.is(Errc::denied) ? found.error() : Status();
}

}  // namespace

std::int32_t TopicPartition::wire_index() const { return topic->partitioned ? static_cast<std::int32_t>(index) : -1; }

void open_partition(Link& link, std::string_view name, bool may_create, Done<TopicPartition> done) {
  resolve(link, name, may_create, [done = std::move(done)](Result<PulsarTopic> named) {
    if (!named) return done(named.error());
    if (!named->partition && named->topic->partitioned) {
      return done(Error{Errc::invalid_argument, concat("topic ", quote(pulsar_name(named->topic->name)),
                                                       " is partitioned: open it again to use its partitions")});
    }
    done(TopicPartition{named->topic, named->partition.value_or(0)});
  });
}

void answer_lookup(Link& link, const Fields& command) {
  const std::uint64_t request = command.number(field::Lookup::kRequest);
  if (const Status known = check_may_look_up(*link.client, command.text(field::Lookup::kTopic)); !known) {
    return link.replies.lookup(request, known.error());
  }
  Endpoint endpoint = link.transport.advertised();
  if (const std::string_view label = command.text_or_empty(field::Lookup::kListener); !label.empty()) {
    const std::vector<AdvertisedListener> named = link.broker.listeners(concat("native.", label));
    if (named.empty()) {
      return link.replies.lookup(
          request, Error{Errc::invalid_argument, concat("native.listeners has no listener ", quote(label))});
    }
    if (!named.front().endpoint.host.empty()) endpoint.host = named.front().endpoint.host;
    endpoint.port = named.front().endpoint.port;
  }
  const bool is_ipv6 = endpoint.host.find(':') != std::string::npos;
  link.replies.lookup(request, concat(is_ipv6 ? concat('[', endpoint.host, ']') : endpoint.host, ':', endpoint.port));
}

void answer_partitions(Link& link, const Fields& command) {
  using F = field::Partitions;
  link.replies.partitions(command.number(F::kRequest),
                          count_partitions(link, command.text(F::kTopic), command.flag(F::kCreate, true)));
}

}  // namespace braid::native
