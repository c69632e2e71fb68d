#include <algorithm>

#include "input.h"
#include "messages.h"
#include "subjects.h"

namespace braid::cli {
namespace {

// Any topic takes a batch of this size, however small its limit for one message.
constexpr std::size_t kBatchBytes = 256 << 10;
// More than the broker adds to a message. It also keeps a batch under the API's 10,000 messages.
constexpr std::size_t kFramingBytes = 48;

// Sends messages in batches, one at a time, so that their order holds.
class Publisher {
 public:
  Publisher(const Arguments& arguments, Api& api)
      : arguments_(arguments), api_(api), defaults_(read_defaults(arguments)), topic_(named_topic(arguments, api)) {}

  // `fields` go before the options'. `size` is roughly that of their bytes.
  void add(const Json::Members& fields, std::size_t size) {
    if (batch_bytes_ + size + (batch_.size() + 1) * (defaults_size_ + kFramingBytes) > kBatchBytes) flush();
    Json::Members all = defaults_;
    all.insert(all.end(), fields.begin(), fields.end());
    batch_.push_back(Json::object(all));
    batch_bytes_ += size;
  }

  void flush() {
    if (batch_.empty()) return;
    const Json body = Json::object({{"messages", Json::array(std::exchange(batch_, {}))}});
    const Json answer =
        api_.send("POST", (topic_.route() / "messages").with_flag("create", !arguments_.has("--no-create")), body);
    std::string lines;
    for (const Json& position : answer["messages"].items()) {
      last_ = position;
      ++stored_;
      if (arguments_.has("--json")) lines += position.dump() + '\n';
    }
    print(lines);
    stored_bytes_ += std::exchange(batch_bytes_, 0);
    api_.set_activity(concat("Produced ", counted(stored_, "message"), ", ", size_text(stored_bytes_)));
  }

  void finish() {
    flush();
    if (arguments_.has("--json")) return;
    say(concat("Produced ", counted(stored_, "message"), " to ", topic_.text(),
               stored_ == 1
                   ? concat(", at offset ", last_["offset"].number(), " of partition ", last_["partition"].number())
                   : "",
               '.'));
  }

  std::int64_t stored() const { return stored_; }

 private:
  static Json::Members read_defaults(const Arguments& arguments) {
    Json::Members fields;
    if (arguments.has("--key")) fields.emplace_back("key", as_bytes(arguments.text("--key")));
    if (arguments.has("--subject")) fields.emplace_back("subject", utf8("--subject", arguments.text("--subject")));
    if (arguments.has("--retain")) fields.emplace_back("retain", true);
    if (const std::optional<std::int64_t> partition = chosen_partition(arguments))
      fields.emplace_back("partition", *partition);
    std::vector<Json> headers;
    for (const std::string& header : arguments.all("--header")) {
      const std::size_t equals = header.find('=');
      if (equals == std::string::npos)
        throw Failure(Exit::usage, concat("write --header NAME=VALUE, not ", quote(header)));
      headers.push_back(
          Json::object({{"name", as_bytes(header.substr(0, equals))}, {"value", as_bytes(header.substr(equals + 1))}}));
    }
    if (!headers.empty()) fields.emplace_back("headers", Json::array(headers));
    return fields;
  }

  const Arguments& arguments_;
  Api& api_;
  Json::Members defaults_;
  std::size_t defaults_size_ = defaults_.empty() ? 0 : Json::object(defaults_).dump().size();
  NamedTopic topic_;
  std::vector<Json> batch_;
  std::size_t batch_bytes_ = 0;
  std::int64_t stored_ = 0;
  std::int64_t stored_bytes_ = 0;
  Json last_;
};

Json::Members fields_of_text(const std::string& text, const std::string& separator, const std::string& place) {
  if (separator.empty()) return {{"value", as_bytes(text)}};
  const std::size_t end = text.find(separator);
  if (end == std::string::npos)
    throw Failure(Exit::failed, concat(place, " has no ", quote(separator), " after its key"));
  return {{"key", as_bytes(text.substr(0, end))}, {"value", as_bytes(text.substr(end + separator.size()))}};
}

Json::Members fields_of_json(const std::string& text, const std::string& place) {
  const Json message = Json::parse(text).value_or(Json());
  if (!message.is_object())
    throw Failure(Exit::failed,
                  concat(place, R"( is no JSON object such as {"key": "k", "value": "v"}; write one on each line)"));
  if (message["offset"].is_null()) return message.members();
  // It was consumed. Its partition and subject belong to the topic that it came from.
  Json::Members fields;
  for (const char* name : {"key", "value", "timestamp"}) {
    if (!message[name].is_null()) fields.emplace_back(name, message[name]);
  }
  std::vector<Json> headers;
  for (const Json& header : message["headers"].items()) {
    Json::Members parts = header.members();
    std::erase_if(parts, [](const auto& part) { return part.first == "type"; });
    headers.push_back(Json::object(parts));
  }
  if (!headers.empty()) fields.emplace_back("headers", Json::array(headers));
  return fields;
}

void publish_all(Publisher& publisher, const Arguments& arguments) {
  const std::string format = arguments.text("--input");
  const std::string separator = arguments.text("--key-separator");
  const auto add = [&](const std::string& text, const std::string& place) {
    publisher.add(format == "json" ? fields_of_json(text, place) : fields_of_text(text, separator, place), text.size());
  };
  for (const std::string& value : arguments.all("VALUE")) add(value, quote(value));
  if (arguments.has("VALUE")) return;

  Input input(arguments.find("--file").value_or("-"));
  if (!arguments.has("--file") && input_is_terminal()) note("Type the messages, and end with Ctrl-D.");
  if (format == "whole") return add(input.read_all(kMaxMessageBytes), input.name());
  while (const std::optional<std::string> line = input.read_line(kMaxMessageBytes)) {
    const bool blank = format == "json" ? line->find_first_not_of(" \t") == std::string::npos : line->empty();
    if (!blank) add(*line, concat("line ", input.line_number(), " of ", input.name()));
    if (!input.would_wait()) continue;
    publisher.flush();
    if (input_is_terminal()) clear_progress();
  }
}

void produce(const Arguments& arguments, Api& api) {
  arguments.allow_one_of({"VALUE", "--file"});
  arguments.allow_one_of({"--key", "--key-separator"});
  Publisher publisher(arguments, api);
  try {
    publish_all(publisher, arguments);
    publisher.finish();
  } catch (const Failure& failure) {
    if (publisher.stored() == 0) throw;
    throw Failure(failure.status(),
                  concat("stopped after ", counted(publisher.stored(), "stored message"), ": ", failure.what()));
  }
}

}  // namespace

Command produce_command() {
  return {
      "produce",
      "Publish messages, for the readers of every protocol",
      {kTopic,
       {"VALUE", "", "One message each. Without any, they come from stdin", Count::any},
       {"--file", "FILE", "Read this instead of stdin", Count::optional, Names::files, "", 'f'},
       {"--input", "FORMAT", "A message is a line (default), a line of JSON, or all the input", Count::optional,
        Names::none, "lines,json,whole"},
       {"--key", "KEY", "The key of every message, which picks its partition", Count::optional, Names::none, "", 'k'},
       {"--key-separator", "TEXT", "Each message starts with its key, up to this text"},
       {"--header", "NAME=VALUE", "A header of every message. Repeatable", Count::any, Names::none, "", 'H'},
       {"--subject", "SUBJECT", "The MQTT topic name, such as sensors/7/heat"},
       {"--retain", "", "Keep it as its subject's retained message"},
       kPartition,
       {"--no-create", "", "Fail if the topic does not exist"},
       kPrivateTo},
      "It ends once all is on disk. Empty lines are left out. With --json it prints each message's partition and "
      "offset.",
      {"braid produce orders '{\"id\": 1}' --key customer-7 --header source=shell", "seq 1000 | braid produce numbers",
       "braid produce images --file logo.png --input whole",
       "braid consume orders --json | braid produce orders-copy --input json"},
      produce};
}

}  // namespace braid::cli
