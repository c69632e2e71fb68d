#include "messages.h"

namespace braid::cli {

std::string bytes_of(const Json& bytes) {
  return bytes["base64"].is_text() ? from_base64(bytes["base64"].text()).value_or("") : bytes["text"].text();
}

Json as_bytes(const std::string& bytes) {
  // JSON spells a byte outside printable ASCII with up to six, which could push a message over the limit of a request.
  return Json::object({{"base64", to_base64(bytes)}});
}

std::string headers_text(const Json& headers) {
  std::vector<std::string> parts;
  for (const Json& header : headers.items())
    parts.push_back(concat(bytes_of(header["name"]), '=', bytes_of(header["value"])));
  return join(parts);
}

Route browsing_route(const NamedTopic& topic, const Arguments& arguments) {
  if (arguments.find("--subscription") == "") throw Failure(Exit::usage, "--subscription is empty");
  const std::optional<std::int64_t> partition = chosen_partition(arguments);
  return (topic.route() / "messages")
      .with("partition", partition ? concat(*partition) : "")
      .with("subscription", arguments.text("--subscription"))
      .with("kind", arguments.text("--kind"));
}

Route starting_at(const Route& route, const Position& position) {
  return position.has_value() ? route.with(position.word(), concat(position.value))
                              : route.with("from", position.word());
}

}  // namespace braid::cli
