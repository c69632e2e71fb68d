#pragma once
#include "braid/broker.h"
#include "braid/topic.h"
#include "kafka/admin/config_keys.h"

namespace braid::kafka {

// The broker's defaults, with the namespace's retention in place of the broker's.
TopicDefaults defaults_in(const Broker& broker, Client& client, std::string space);

// Kafka's view of a topic's policy and properties, whichever protocol set them.
ConfigSet topic_configs(const TopicDefaults& defaults, const TopicSpec& topic, bool keeps_history = true);

// Changes the topic's policy and properties. Fails as invalid_argument, and then changes nothing.
Status change_topic_configs(const TopicDefaults& defaults, const ConfigChange& change, TopicSpec& topic);

}  // namespace braid::kafka
