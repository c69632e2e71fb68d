#include "support/native.h"

#include <mutex>
#include <nlohmann/json.hpp>
#include <utility>

#include "support/bytes.h"
#include "support/cleanup.h"
#include "support/failure.h"
#include "support/kafka.h"
#include "support/process.h"
#include "support/target.h"

namespace conformance::native {
namespace {

using Json = nlohmann::json;

struct Answer {
  Json result;
  std::string values;
};

// Each way, a line of JSON is followed by as many bytes of message values as its "size" says.
Answer call_with_values(std::string_view operation, Json arguments, std::string_view values) {
  static std::mutex mutex;
  static std::optional<Process> driver;
  const std::lock_guard lock(mutex);
  if (!driver) driver.emplace(std::vector<std::string>{setting("python").value_or(VENV_PYTHON), PULSAR_DRIVER});

  Json reply;
  Answer answer;
  try {
    const Json request{{"operation", operation}, {"arguments", std::move(arguments)}, {"size", values.size()}};
    driver->channel().send(concat(request.dump(), '\n', values));
    reply = Json::parse(driver->channel().receive_line(2 * kPatience));
    answer.values = driver->channel().receive(reply.at("size"));
  } catch (const Failure& failure) {
    // A late answer would be taken for the next call's.
    driver.reset();
    throw Failure(concat("the Pulsar client finishes ", operation), concat("it ended or hung\n", failure.what()));
  }
  if (reply.contains("refused")) throw Refused(operation, 0, reply["refused"]);
  if (reply.contains("error")) throw Failure(concat(operation, " succeeds"), reply["error"].get<std::string>());
  answer.result = std::move(reply["result"]);
  return answer;
}

Json call(std::string_view operation, Json arguments) {
  return call_with_values(operation, std::move(arguments), {}).result;
}

// Calls a method without arguments.
Json invoke(const Object& object, std::string_view method) {
  return call("invoke", {{"handle", object.handle()}, {"method", method}});
}

void settle(const Object& consumer, std::string_view method, const std::vector<int>& messages) {
  call("settle", {{"handle", consumer.handle()}, {"method", method}, {"messages", messages}});
}

Json json_of(const Options& options) {
  Json json = Json::object();
  for (const auto& option : options) std::visit([&](const auto& value) { json[option.first] = value; }, option.second);
  return json;
}

MessageId to_id(const Json& id) {
  if (id.is_null()) return {};
  return {id.at("ledger"), id.at("entry"), id.at("batch_index"), id.at("partition"), id.at("serialized")};
}

int open_client(const Options& options) {
  const Endpoint broker = endpoint(Protocol::native);
  return call("client",
              {{"url", "pulsar://" + broker.address()}, {"token", broker.password}, {"options", json_of(options)}});
}

// Returns the body. `forgiven` is a status that counts as success.
std::string request(std::string_view method, const std::string& path, const std::string& body, int forgiven = 200) {
  const Endpoint admin = endpoint(Protocol::http);
  const std::string url = concat("http://", admin.address(), "/admin/v2/", path);
  const Json reply = call("http", {{"method", method}, {"url", url}, {"token", admin.password}, {"body", body}});
  const int status = reply.at("status");
  if (status / 100 != 2 && status != forgiven) throw Refused(concat(method, ' ', path), status, reply.at("body"));
  return reply.at("body");
}

void delete_later(const std::string& path) {
  defer([path] { request("DELETE", path, "", 404); });
}

}  // namespace

Object::~Object() {
  try {
    close();
  } catch (const Failure&) {
    // A case that cares calls close() itself.
  }
}

void Object::close() {
  if (!std::exchange(closed_, true)) call("close", {{"handle", handle_}});
}

Client::Client(const Options& options) : Object(open_client(options)) {}

std::vector<std::string> Client::partitions(const std::string& topic) {
  return call("partitions", {{"handle", handle()}, {"topic", topic}});
}

Producer::Producer(Client& client, const std::string& topic, const Options& options)
    : Object(call("producer", {{"handle", client.handle()}, {"topic", topic}, {"options", json_of(options)}})) {}

std::vector<Receipt> Producer::try_send(const std::vector<Message>& messages, const Options& options) {
  Json sends = Json::array();
  std::string values;
  for (const Message& message : messages) {
    Json send = json_of(options);
    send["size"] = message.value.size();
    send["properties"] = message.properties;
    if (!message.key.empty()) send["partition_key"] = message.key;
    if (!message.ordering_key.empty()) send["ordering_key"] = message.ordering_key;
    if (message.event_time != 0) send["event_timestamp"] = message.event_time;
    sends.push_back(std::move(send));
    values += message.value;
  }
  const Answer answer = call_with_values("send", {{"handle", handle()}, {"sends", std::move(sends)}}, values);
  std::vector<Receipt> receipts;
  for (const Json& receipt : answer.result) receipts.push_back({receipt.at("result"), to_id(receipt.at("id"))});
  return receipts;
}

std::vector<Receipt> Producer::send(const std::vector<Message>& messages, const Options& options) {
  std::vector<Receipt> receipts = try_send(messages, options);
  for (const Receipt& receipt : receipts) {
    if (receipt.result != "Ok") throw Refused("send", 0, receipt.result);
  }
  return receipts;
}

std::string Producer::name() { return invoke(*this, "producer_name"); }

std::int64_t Producer::last_sequence_id() { return invoke(*this, "last_sequence_id"); }

std::vector<Message> Source::poll(std::size_t count, Millis time) {
  const Answer answer =
      call_with_values("receive", {{"handle", handle()}, {"count", count}, {"millis", time.count()}}, {});
  Cursor values(answer.values);
  std::vector<Message> messages;
  for (const Json& got : answer.result) {
    messages.push_back({std::string(values.take(got.at("size"))), got.at("key"), got.at("properties"),
                        got.at("event_time"), got.at("ordering_key"), to_id(got.at("id")), got.at("topic"),
                        got.at("producer_name"), got.at("publish_time"), got.at("redelivery_count"), got.at("handle")});
  }
  return messages;
}

std::vector<Message> Source::take(std::size_t count) {
  std::vector<Message> messages = poll(count, kPatience);
  if (messages.size() < count) throw_timeout(concat(count, " messages"), std::to_string(messages.size()));
  return messages;
}

void Source::seek(const MessageId& id) { call("seek", {{"handle", handle()}, {"position", id.serialized}}); }

void Source::seek(std::int64_t publish_time) { call("seek", {{"handle", handle()}, {"position", publish_time}}); }

Consumer::Consumer(Client& client, const std::string& topic, const std::string& subscription, const Options& options)
    : Source(call("consumer", {{"handle", client.handle()},
                               {"topic", topic},
                               {"subscription", subscription},
                               {"options", json_of(options)}})) {}

void Consumer::acknowledge(const std::vector<Message>& messages) {
  std::vector<int> handles;
  handles.reserve(messages.size());
  for (const Message& message : messages) handles.push_back(message.handle);
  settle(*this, "acknowledge", handles);
}

void Consumer::acknowledge_cumulative(const Message& message) {
  settle(*this, "acknowledge_cumulative", {message.handle});
}

void Consumer::negative_acknowledge(const Message& message) { settle(*this, "negative_acknowledge", {message.handle}); }

void Consumer::redeliver_unacknowledged() { invoke(*this, "redeliver_unacknowledged_messages"); }

MessageId Consumer::last_message_id() { return to_id(call("last_message_id", {{"handle", handle()}})); }

void Consumer::unsubscribe() { invoke(*this, "unsubscribe"); }

Reader::Reader(Client& client, const std::string& topic, const MessageId& start, const Options& options)
    : Source(call("reader", {{"handle", client.handle()},
                             {"topic", topic},
                             {"start", start.serialized},
                             {"options", json_of(options)}})) {}

bool Reader::has_message_available() { return invoke(*this, "has_message_available"); }

std::string full_name(const std::string& topic) {
  return topic.find("://") == std::string::npos ? "persistent://public/default/" + topic : topic;
}

std::string path_of(const std::string& topic) {
  std::string path = full_name(topic);
  return path.replace(path.find("://"), 3, "/");
}

void administer(std::string_view method, const std::string& path, const std::string& body) {
  request(method, path, body);
}

std::string admin_value(const std::string& path, const std::string& pointer) {
  const Json reply = Json::parse(request("GET", path, ""));
  const Json::json_pointer place(pointer);
  if (!reply.contains(place)) throw Failure(concat(pointer, " in ", path), reply.dump());
  return reply[place].is_string() ? reply[place].get<std::string>() : reply[place].dump();
}

void create_topic(const std::string& topic, int partitions) {
  const std::string path = path_of(topic) + (partitions == 0 ? "" : "/partitions");
  administer("PUT", path, partitions == 0 ? "" : std::to_string(partitions));
  delete_later(path + "?force=true");
}

std::string fresh_topic(int partitions) {
  if (topics_are_shared()) return partitions == 0 ? kafka::fresh_topic_name() : kafka::fresh_topic(partitions);
  std::string name = unique_name();
  if (partitions > 0) {
    create_topic(name, partitions);
  } else if (has_endpoint(Protocol::http)) {
    delete_later(path_of(name) + "?force=true");
  }
  return name;
}

std::string fresh_non_persistent_topic() {
  std::string name = "non-persistent://public/default/" + unique_name();
  if (has_endpoint(Protocol::http)) delete_later(path_of(name) + "?force=true");
  return name;
}

std::string fresh_namespace() {
  std::string name = "public/" + unique_name();
  administer("PUT", "namespaces/" + name);
  delete_later("namespaces/" + name);
  return name;
}

}  // namespace conformance::native
