#pragma once
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "braid/client.h"

// Topics as Pulsar's clients and tools name them.
namespace braid {

// A non-persistent topic is private to this handler.
inline constexpr std::string_view kNonPersistentOwner = "native";
// Keeps a reader's acknowledgements away from a durable subscription of the same name.
inline constexpr std::string_view kNonDurablePrefix = "non-durable:";

// A short name, or a full one of either scheme. Clients expand a short name to public/default themselves, so that
// namespace stands for `default_space`.
Result<TopicName> parse_pulsar_name(std::string_view text, std::string_view default_space);
// With its scheme, and "-partition-N" if a partition is given.
std::string pulsar_name(const TopicName& name, std::optional<PartitionIndex> partition = {});
// Whether it ends in "-partition-N".
bool names_a_partition(const TopicName& name);

inline bool is_non_persistent(const TopicName& name) { return name.private_to == kNonPersistentOwner; }
// What makes a topic of this name.
TopicSpec pulsar_topic_spec(TopicName name);

// Whose a name among a topic's subscriptions is.
enum class Holder : std::uint8_t { pulsar, amqp_queue, share_group, subscriber, group };

Holder holder_of(std::string_view subscription);
// For a name that a Pulsar consumer gives. Another protocol's is refused, since unsubscribing would delete it.
Status check_pulsar_subscription_name(std::string_view subscription);

// What a name stands for: a whole topic, or one partition of a partitioned one.
struct PulsarTopic {
  TopicPtr topic;
  std::optional<PartitionIndex> partition;
};

Result<PulsarTopic> find_pulsar_topic(const Client& client, const TopicName& name);

}  // namespace braid
