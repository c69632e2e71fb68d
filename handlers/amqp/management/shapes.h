#pragma once
#include <map>
#include <nlohmann/json.hpp>
#include <string>
#include <string_view>
#include <tuple>

#include "amqp/management/call.h"
#include "braid/rabbitmq_access.h"

// Definitions to and from RabbitMQ's JSON. What reads throws a Failure that names the field.
namespace braid::amqp::management {

using Json = nlohmann::json;

// The release of RabbitMQ whose API this is. Clients choose their features by it.
inline constexpr std::string_view kRabbitVersion = "4.2.0";

// The request's body, which must be an object. An empty one counts as {}.
Json body_of(const Call& call);
std::string text_of(const Json& value);
void answer(Call& call, const Json& body, int status = 200);

// Null if it is absent.
const Json& field(const Json& object, const char* name);
std::string read_text(const Json& object, const char* name, std::optional<std::string_view> fallback = {});

// A list, or one text with commas.
std::vector<std::string> read_tags(const Json& tags);
Queue read_queue(const Json& object, std::string name);
Exchange read_exchange(const Json& object, std::string name);
// It is not checked.
Policy read_policy(const Json& object, std::string name, PolicyRank rank);
VhostMetadata read_metadata(const Json& object);

// JSON has no widths for integers, so a binding that the vhost has, and that reads the same in JSON, is taken for the
// same. One reader serves one request.
class BindingReader {
 public:
  // The routing key and arguments are added to `ends`.
  Binding read(const Json& object, Binding ends, const Vhost& vhost);

 private:
  using Place = std::tuple<std::string, std::string, bool, std::string, std::string>;  // Namespace, ends and key.

  // Stored arguments by their JSON. Gathered once, since a headers exchange may have thousands in one place.
  std::map<Place, ByName<std::string>> present_;
};

// As in a definitions file, without the vhost.
Json json_of(const Queue& queue);
Json json_of(const Exchange& exchange);
Json json_of(const Binding& binding);
Json json_of(const Policy& policy);
Json json_of(const VhostMetadata& metadata);
Json json_of_table(std::string_view members);
// With the vhost. `own_space` is what "/" stands for.
Json json_of(const rabbitmq::Permission& permission, std::string_view own_space);
Json json_of(const rabbitmq::TopicPermission& permission, std::string_view own_space);

// What a request asked for in vain. It goes into the log and the answer.
class NotApplied {
 public:
  void add(std::string_view kind, std::string_view vhost, std::string_view name, std::string_view reason);
  void add_idle_keys(std::string_view vhost, const Policy& policy);
  // With `status` if the list is empty. A 204 has no body, so 200 takes its place otherwise.
  void answer(Call& call, int status) const;

 private:
  Json entries_ = Json::array();
};

}  // namespace braid::amqp::management
