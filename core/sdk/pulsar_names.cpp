#include "braid/pulsar_names.h"

#include <charconv>

#include "braid/text.h"

namespace braid {
namespace {

constexpr std::string_view kNonPersistent = "non-";  // What the scheme has before it.
constexpr std::string_view kScheme = "persistent://";
constexpr std::string_view kPartitionInfix = "-partition-";
constexpr std::size_t kMaxSubscriptionNameBytes = 1024;
// How far a consumer of a non-persistent topic may fall behind before it loses messages.
constexpr std::int64_t kNonPersistentRetentionMs = 60'000;

struct PartitionName {
  TopicName topic;
  PartitionIndex index = 0;
};

std::optional<PartitionName> as_partition_name(const TopicName& name) {
  const std::size_t infix = name.local.rfind(kPartitionInfix);
  if (infix == std::string::npos || infix == 0) return std::nullopt;
  const std::string_view digits = std::string_view(name.local).substr(infix + kPartitionInfix.size());
  PartitionIndex index = 0;
  std::from_chars(digits.data(), digits.data() + digits.size(), index);
  if (std::to_string(index) != digits) return std::nullopt;
  return PartitionName{{name.space, name.local.substr(0, infix), name.private_to}, index};
}

}  // namespace

Result<TopicName> parse_pulsar_name(std::string_view text, std::string_view default_space) {
  const bool non_persistent = text.starts_with(concat(kNonPersistent, kScheme));
  if (non_persistent) text.remove_prefix(kNonPersistent.size());
  if (!text.starts_with(kScheme) && text.find("://") != std::string_view::npos) {
    return Error{Errc::invalid_argument,
                 concat(quote(text), " starts with neither persistent:// nor non-persistent://")};
  }
  Result<TopicName> name = parse_topic_name(text, kDefaultNamespace);
  if (!name) return name;
  if (name->space == kDefaultNamespace) name->space = default_space;
  if (non_persistent) name->private_to = kNonPersistentOwner;
  return name;
}

std::string pulsar_name(const TopicName& name, std::optional<PartitionIndex> partition) {
  const std::string whole = concat(is_non_persistent(name) ? kNonPersistent : "", name.full());
  return partition ? concat(whole, kPartitionInfix, *partition) : whole;
}

bool names_a_partition(const TopicName& name) { return as_partition_name(name).has_value(); }

TopicSpec pulsar_topic_spec(TopicName name) {
  TopicSpec spec{.name = std::move(name)};
  if (is_non_persistent(spec.name)) spec.policy.retention_ms = kNonPersistentRetentionMs;
  return spec;
}

Holder holder_of(std::string_view subscription) {
  if (subscription == "amqp-queue") return Holder::amqp_queue;
  const std::size_t end = subscription.find("://");
  if (end == std::string_view::npos) return Holder::pulsar;
  const std::string_view scheme = subscription.substr(0, end);
  if (scheme == "kafka-share") return Holder::share_group;
  if (scheme.ends_with("-subscriber")) return Holder::subscriber;
  return scheme.ends_with("-group") ? Holder::group : Holder::pulsar;
}

Status check_pulsar_subscription_name(std::string_view subscription) {
  if (subscription.empty() || subscription.size() > kMaxSubscriptionNameBytes ||
      subscription.starts_with(kNonDurablePrefix)) {
    return Error{Errc::invalid_argument, concat("a subscription's name needs 1 to ", kMaxSubscriptionNameBytes,
                                                " bytes and may not start with ", quote(kNonDurablePrefix))};
  }
  if (holder_of(subscription) == Holder::pulsar) return {};
  return Error{Errc::invalid_argument,
               concat(quote(subscription), " is a name for another protocol's readers; choose another")};
}

Result<PulsarTopic> find_pulsar_topic(const Client& client, const TopicName& name) {
  if (const std::optional<PartitionName> partition = as_partition_name(name)) {
    const Result<TopicPtr> parent = client.find_topic(partition->topic);
    if (parent && (*parent)->partitioned && partition->index < (*parent)->partitions) {
      return PulsarTopic{*parent, partition->index};
    }
  }
  const Result<TopicPtr> found = client.find_topic(name);
  if (!found) return found.error();
  return PulsarTopic{*found};
}

}  // namespace braid
