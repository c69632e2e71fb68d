#include "mqtt/statistics.h"

#include <array>

#include "braid/text.h"
#include "mqtt/home_call.h"

namespace braid::mqtt {
namespace {

// A message is one of these, a namespace and a round, and then the asker's address or the counters.
constexpr std::uint8_t kQuestion = 1;
constexpr std::uint8_t kAnswer = 2;

struct Field {
  std::int64_t Counters::*counter;
  std::string_view topic;
};

constexpr std::string_view kPrefix = "$SYS/broker/";
constexpr std::string_view kDropped = "publish/messages/dropped";

constexpr auto kFields = std::to_array<Field>({
    {&Counters::connected, "clients/connected"},
    {&Counters::disconnected, "clients/disconnected"},
    {&Counters::expired, "clients/expired"},
    {&Counters::packets_received, "messages/received"},
    {&Counters::packets_sent, "messages/sent"},
    {&Counters::bytes_received, "bytes/received"},
    {&Counters::bytes_sent, "bytes/sent"},
    {&Counters::publishes_received, "publish/messages/received"},
    {&Counters::publishes_sent, "publish/messages/sent"},
    {&Counters::payload_received, "publish/bytes/received"},
    {&Counters::payload_sent, "publish/bytes/sent"},
    {&Counters::oversized, kDropped},
});

std::string begin_message(std::uint8_t kind, std::string_view space, std::uint64_t round) {
  std::string bytes;
  ByteWriter writer(bytes);
  writer.write<std::uint8_t>(kind);
  writer.sized(space);
  writer.varint(round);
  return bytes;
}

}  // namespace

void ShardDirectory::set(std::size_t shard, const std::string& address) {
  const std::scoped_lock lock(mutex_);
  addresses_[shard] = address;
}

std::map<std::size_t, std::string> ShardDirectory::addresses() const {
  const std::scoped_lock lock(mutex_);
  return addresses_;
}

Statistics::Statistics(Broker& broker, const Options& options, ShardDirectory& directory)
    : broker_(broker),
      options_(options),
      directory_(directory),
      started_(broker.loop().uptime()),
      mailbox_(broker.open_mailbox([this](std::string_view message) { on_message(message); })) {
  directory.set(broker.shard(), mailbox_->address());
}

ReadingsPtr Statistics::add(const std::string& space, Listener& listener) {
  Audience& audience = audiences_[space];
  audience.listeners.insert(&listener);
  if (!audience.client) {
    audience.client = connect_internally(broker_, space);
    audience.timer = broker_.loop().make_timer([this, space, &audience] { read(space, audience); });
    read(space, audience);
  }
  return audience.latest;
}

void Statistics::remove(const std::string& space, Listener& listener) {
  std::set<Listener*>& listeners = audiences_.at(space).listeners;
  listeners.erase(&listener);
  if (listeners.empty()) audiences_.erase(space);
}

void Statistics::read(const std::string& space, Audience& audience) {
  audience.client->filter_statistics([this, space, &audience](const Result<FilterStatistics>& filters) {
    audience.filters = filters ? std::optional(*filters) : std::nullopt;
    audience.sum = {};
    audience.round = ++rounds_;
    for (const auto& [shard, address] : directory_.addresses()) {
      ++audience.awaited;
      broker_.send(address, begin_message(kQuestion, space, audience.round) + mailbox_->address());
    }
  });
}

void Statistics::on_message(std::string_view message) {
  ByteReader reader(message);
  const auto kind = reader.read<std::uint8_t>();
  const std::string space(reader.sized());
  const std::uint64_t round = reader.varint();
  if (kind == kQuestion) {
    std::string answer = begin_message(kAnswer, space, round);
    for (const Field& field : kFields) ByteWriter(answer).zigzag(counters(space).*field.counter);
    return broker_.send(reader.rest(), std::move(answer));
  }
  const auto found = audiences_.find(space);
  if (found == audiences_.end() || found->second.round != round) return;
  Audience& audience = found->second;
  for (const Field& field : kFields) audience.sum.*field.counter += reader.zigzag();
  if (--audience.awaited == 0) publish(audience);
}

void Statistics::publish(Audience& audience) const {
  Readings readings;
  const auto put = [&readings](std::string_view topic, const auto&... value) {
    readings[concat(kPrefix, topic)] = concat(value...);
  };
  const Counters& sum = audience.sum;
  for (const Field& field : kFields) put(field.topic, sum.*field.counter);
  put("version", "braid version " BRAID_VERSION);
  put("uptime", (broker_.loop().uptime() - started_) / std::chrono::seconds(1), " seconds");
  put("clients/total", sum.connected + sum.disconnected);
  if (const std::optional<FilterStatistics>& filters = audience.filters) {
    put("subscriptions/count", filters->filters);
    put("retained messages/count", filters->retained);
    put("store/messages/count", filters->retained + filters->waiting);
    put(kDropped, sum.oversized + filters->dropped);
  } else {
    readings.erase(concat(kPrefix, kDropped));
  }
  audience.latest = std::make_shared<const Readings>(std::move(readings));
  audience.timer->arm(options_.sys_interval);
  for (Listener* listener : audience.listeners) listener->on_readings(audience.latest);
}

}  // namespace braid::mqtt
