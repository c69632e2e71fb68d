#include "amqp/management/shapes.h"

#include <bit>
#include <ranges>

#include "amqp/arguments.h"
#include "braid/logging.h"

namespace braid::amqp::management {
namespace {

// Room for arguments that nest as deep as AMQP allows, inside a definitions file.
constexpr int kMaxDepth = kMaxHeaderDepth + 4;
// Parsed, each takes up to about 200 bytes.
constexpr std::size_t kMaxValues = 4'000'000;
constexpr std::size_t kMaxVhostTextBytes = 4096;

// The parser has no limits of its own, and copying or writing a value recurses.
void check_bounds(std::string_view text) {
  int depth = 0;
  std::size_t values = 0;
  bool in_string = false;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const char c = text[at];
    if (c == '"') in_string = !in_string;
    if (c == '\\') ++at;
    if (in_string) continue;
    if (c == ']' || c == '}') --depth;
    const bool opens = c == '[' || c == '{';
    if (opens && ++depth > kMaxDepth) bad_request("the JSON nests more than ", kMaxDepth, " deep");
    if ((opens || c == ',') && ++values > kMaxValues) bad_request("the JSON has more than ", kMaxValues, " values");
  }
}

bool read_flag(const Json& object, const char* name) {
  const Json& value = field(object, name);
  if (value.is_boolean()) return value.get<bool>();
  if (value.is_null() || value == "false") return false;
  if (value != "true") bad_request('"', name, "\" must be true or false");
  return true;
}

std::string short_string(std::string text, std::string_view what) {
  if (text.size() > kMaxShortString) bad_request(what, " may have ", kMaxShortString, " bytes, not ", text.size());
  return text;
}

std::int64_t integer_in(const Json& number, std::string_view name) {
  if (number.is_number_unsigned() && number.get<std::uint64_t>() > INT64_MAX) bad_request(quote(name), " is too large");
  return number.get<std::int64_t>();
}

// An object's come in the order of their names.
std::string members_of(const Json& container, int depth) {
  if (depth > kMaxHeaderDepth) bad_request("tables and arrays nest more than ", kMaxHeaderDepth, " deep");
  std::string members;
  for (auto at = container.begin(); at != container.end(); ++at) {
    const std::string name = container.is_object() ? short_string(at.key(), "the name of an argument") : "";
    std::string value;
    ByteWriter out(value);
    HeaderType type = HeaderType::null;
    if (at->is_structured()) {
      type = at->is_object() ? HeaderType::map : HeaderType::list;
      value = members_of(*at, depth + 1);
    } else if (at->is_string()) {
      type = HeaderType::text;
      value = at->get<std::string>();
    } else if (at->is_boolean()) {
      type = HeaderType::boolean;
      out.write<std::uint8_t>(at->get<bool>() ? 1 : 0);
    } else if (at->is_number_integer()) {
      type = HeaderType::int64;
      out.write<std::int64_t>(integer_in(*at, name));
    } else if (at->is_number_float()) {
      type = HeaderType::float64;
      out.write<std::uint64_t>(std::bit_cast<std::uint64_t>(at->get<double>()));
    }
    append_header(members, {name, type, value});
  }
  return members;
}

std::string read_table(const Json& object, const char* name) {
  const Json& table = field(object, name);
  // Older releases of RabbitMQ write an empty table as [].
  if (table.empty()) return {};
  if (!table.is_object()) bad_request('"', name, "\" must be an object");
  std::string members = members_of(table, 0);
  check_size("a table", table.size(), members.size());
  return members;
}

Json json_of_value(const Header& value) {
  if (is_string(value)) return value.value;
  if (value.type == HeaderType::null) return nullptr;
  if (value.type == HeaderType::boolean) return is_true(&value);
  if (value.type == HeaderType::map) return json_of_table(value.value);
  if (value.type == HeaderType::float64) return std::bit_cast<double>(ByteReader(value.value).read<std::uint64_t>());
  if (value.type != HeaderType::list) {
    const std::string text = header_text(value);
    const Json number = Json::parse(text, nullptr, false);
    return number.is_number() ? number : Json(text);
  }
  const Result<std::vector<Header>> members = parse_headers(value.value);
  require(members);
  Json list = Json::array();
  for (const Header& member : *members) list.push_back(json_of_value(member));
  return list;
}

}  // namespace

Json body_of(const Call& call) {
  const std::string& text = call.request().body;
  if (text.empty()) return Json::object();
  if (text.find('\0') < 4) bad_request("the body is UTF-16 or UTF-32; save it as UTF-8");
  check_bounds(text);
  try {
    Json body = Json::parse(text);
    if (!body.is_object()) bad_request("the body must be a JSON object");
    return body;
  } catch (const Json::exception& error) {
    const std::string_view what = error.what();
    bad_request("the body is not JSON in UTF-8: ", what.substr(what.find(' ') + 1, 300));
  }
}

std::string text_of(const Json& value) { return value.dump(-1, ' ', false, Json::error_handler_t::replace); }

void answer(Call& call, const Json& body, int status) { call.answer({.status = status, .body = text_of(body)}); }

const Json& field(const Json& object, const char* name) {
  static const Json kAbsent;
  const auto found = object.find(name);
  return found == object.end() ? kAbsent : *found;
}

std::string read_text(const Json& object, const char* name, std::optional<std::string_view> fallback) {
  const Json& value = field(object, name);
  if (value.is_null() && fallback) return std::string(*fallback);
  if (!value.is_string()) bad_request('"', name, value.is_null() ? "\" is missing" : "\" must be a string");
  return value.get<std::string>();
}

std::vector<std::string> read_tags(const Json& tags) {
  std::vector<std::string> found;
  if (tags.is_string()) {
    for (const auto tag : std::views::split(tags.get_ref<const std::string&>(), ',')) {
      std::string_view text(tag.begin(), tag.end());
      text = text.substr(0, text.find_last_not_of(' ') + 1);
      if (!text.empty()) found.emplace_back(text.substr(text.find_first_not_of(' ')));
    }
    return found;
  }
  for (const Json& tag : tags) {
    if (!tag.is_string()) bad_request(R"("tags" must be a list of strings)");
    found.push_back(tag.get<std::string>());
  }
  return found;
}

Queue read_queue(const Json& object, std::string name) {
  Queue queue;
  queue.name = short_string(std::move(name), "the name of a queue");
  queue.durable = read_flag(object, "durable");
  queue.auto_delete = read_flag(object, "auto_delete");
  queue.arguments = read_table(object, "arguments");
  // The export of a single vhost may have the type beside the arguments.
  if (!field(object, "type").is_null()) {
    Json typed = {{"arguments", json_of_table(queue.arguments)}};
    typed["arguments"].emplace("x-queue-type", read_text(object, "type"));
    queue.arguments = read_table(typed, "arguments");
  }
  return queue;
}

Exchange read_exchange(const Json& object, std::string name) {
  Exchange exchange;
  exchange.name = short_string(std::move(name), "the name of an exchange");
  exchange.type = exchange_type(read_text(object, "type", "direct"));
  exchange.durable = read_flag(object, "durable");
  exchange.auto_delete = read_flag(object, "auto_delete");
  exchange.internal = read_flag(object, "internal");
  exchange.arguments = read_table(object, "arguments");
  return exchange;
}

Binding BindingReader::read(const Json& object, Binding ends, const Vhost& vhost) {
  ends.key = short_string(read_text(object, "routing_key", ""), "a routing key");
  ends.arguments = read_table(object, "arguments");
  if (ends.arguments.empty() || vhost.has(ends)) return ends;
  const auto [place, fresh] =
      present_.try_emplace({vhost.space(), ends.source, ends.to_exchange, ends.destination, ends.key});
  ByName<std::string>& stored = place->second;
  if (fresh) {
    for (const Binding* present : vhost.bindings_like(ends)) {
      stored.emplace(text_of(json_of_table(present->arguments)), present->arguments);
    }
  }
  const auto same = stored.find(text_of(field(object, "arguments")));
  if (same != stored.end()) ends.arguments = same->second;
  return ends;
}

Policy read_policy(const Json& object, std::string name, PolicyRank rank) {
  const std::optional<ApplyTo> apply_to = find_apply_to(read_text(object, "apply-to", "all"));
  if (!apply_to) bad_request(R"("apply-to" must be all, exchanges, queues, classic_queues, quorum_queues or streams)");
  const Json& priority = field(object, "priority");
  if (!priority.is_null() && !priority.is_number_integer()) bad_request(R"("priority" must be an integer)");
  return {std::move(name),
          rank,
          read_text(object, "pattern"),
          *apply_to,
          priority.is_null() ? 0 : integer_in(priority, "priority"),
          read_table(object, "definition")};
}

VhostMetadata read_metadata(const Json& object) {
  if (const Json& given = field(object, "metadata"); !given.empty() && !given.is_object()) {
    bad_request(R"("metadata" must be an object)");
  }
  const auto source_of = [&object](const char* name) -> const Json& {
    return field(object, name).is_null() ? field(object, "metadata") : object;
  };
  VhostMetadata metadata;
  metadata.description = read_text(source_of("description"), "description", "");
  metadata.tags = read_tags(field(source_of("tags"), "tags"));
  const std::string type = read_text(source_of("default_queue_type"), "default_queue_type", "undefined");
  if (type == "quorum") metadata.default_queue_type = QueueType::quorum;
  if (type == "stream") metadata.default_queue_type = QueueType::stream;
  if (type != "undefined" && type != name_of(metadata.default_queue_type)) {
    bad_request(R"("default_queue_type" must be classic, quorum or stream)");
  }
  if (encode(metadata).size() > kMaxVhostTextBytes) {
    bad_request("the description and tags of a vhost may have ", kMaxVhostTextBytes, " bytes");
  }
  return metadata;
}

Json json_of(const Queue& queue) {
  Json shape;
  shape["name"] = queue.name;
  shape["durable"] = queue.durable;
  shape["auto_delete"] = queue.auto_delete;
  shape["arguments"] = json_of_table(queue.arguments);
  shape["arguments"]["x-queue-type"] = name_of(queue.type);
  return shape;
}

Json json_of(const Exchange& exchange) {
  Json shape;
  shape["name"] = exchange.name;
  shape["type"] = name_of(exchange.type);
  shape["durable"] = exchange.durable;
  shape["auto_delete"] = exchange.auto_delete;
  shape["internal"] = exchange.internal;
  shape["arguments"] = json_of_table(exchange.arguments);
  return shape;
}

Json json_of(const Binding& binding) {
  Json shape;
  shape["source"] = binding.source;
  shape["destination"] = binding.destination;
  shape["destination_type"] = binding.to_exchange ? "exchange" : "queue";
  shape["routing_key"] = binding.key;
  shape["arguments"] = json_of_table(binding.arguments);
  return shape;
}

Json json_of(const Policy& policy) {
  Json shape;
  shape["name"] = policy.name;
  shape["pattern"] = policy.pattern;
  shape["apply-to"] = name_of(policy.apply_to);
  shape["priority"] = policy.priority;
  shape["definition"] = json_of_table(policy.definition);
  return shape;
}

Json json_of(const VhostMetadata& metadata) {
  Json shape;
  shape["description"] = metadata.description;
  shape["tags"] = metadata.tags;
  shape["default_queue_type"] = name_of(metadata.default_queue_type);
  shape["metadata"] = Json(shape);
  return shape;
}

Json json_of_table(std::string_view members) {
  const Result<std::vector<Header>> fields = parse_headers(members);
  require(fields);
  Json table = Json::object();
  for (const Header& member : *fields) table.emplace(member.name, json_of_value(member));
  return table;
}

Json json_of(const rabbitmq::Permission& permission, std::string_view own_space) {
  Json shape;
  shape["user"] = permission.user;
  shape["vhost"] = rabbitmq::vhost_of(permission.space, own_space);
  shape["configure"] = permission.configure;
  shape["write"] = permission.write;
  shape["read"] = permission.read;
  return shape;
}

Json json_of(const rabbitmq::TopicPermission& permission, std::string_view own_space) {
  Json shape;
  shape["user"] = permission.user;
  shape["vhost"] = rabbitmq::vhost_of(permission.space, own_space);
  shape["exchange"] = permission.exchange;
  shape["write"] = permission.write;
  shape["read"] = permission.read;
  return shape;
}

void NotApplied::add(std::string_view kind, std::string_view vhost, std::string_view name, std::string_view reason) {
  const std::string place = vhost.empty() ? "" : concat(" in vhost ", quote(vhost));
  write_log(LogLevel::warning, concat("amqp: not applied: ", kind, ' ', quote(name), place, ": ", reason));
  Json entry;
  entry["kind"] = kind;
  if (!vhost.empty()) entry["vhost"] = vhost;
  entry["name"] = name;
  entry["reason"] = reason;
  entries_.push_back(std::move(entry));
}

void NotApplied::add_idle_keys(std::string_view vhost, const Policy& policy) {
  const Json definition = json_of_table(policy.definition);
  for (auto key = definition.begin(); key != definition.end(); ++key) {
    if (effect_of(key.key(), policy.rank) != KeyEffect::none) continue;
    add(name_of(policy.rank), vhost, policy.name,
        concat("the key ", quote(key.key()), " is stored, but has no effect"));
  }
}

void NotApplied::answer(Call& call, int status) const {
  if (entries_.empty()) return call.answer(status);
  management::answer(call, {{"not_applied", entries_}}, status == 204 ? 200 : status);
}

}  // namespace braid::amqp::management
