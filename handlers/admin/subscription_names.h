#pragma once
#include <cstdint>
#include <string>
#include <string_view>

namespace braid::admin {

// Whose a name among a topic's subscriptions is.
enum class Holder : std::uint8_t { pulsar, amqp_queue, share_group, subscriber, group };

inline Holder holder_of(std::string_view name) {
  if (name == "amqp-queue") return Holder::amqp_queue;
  const std::size_t end = name.find("://");
  if (end == std::string_view::npos) return Holder::pulsar;
  const std::string_view scheme = name.substr(0, end);
  if (scheme == "kafka-share") return Holder::share_group;
  if (scheme.ends_with("-subscriber")) return Holder::subscriber;
  return scheme.ends_with("-group") ? Holder::group : Holder::pulsar;
}

}  // namespace braid::admin
