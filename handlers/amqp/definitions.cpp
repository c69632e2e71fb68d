#include "amqp/definitions.h"

#include <array>
#include <stdexcept>

#include "amqp/queue_settings.h"
#include "braid/text.h"

namespace braid::amqp {
namespace {

constexpr std::uint8_t kVersion = 1;

template <typename Small>
void write_byte(ByteWriter& out, Small value) {
  out.write<std::uint8_t>(static_cast<std::uint8_t>(value));
}

template <typename Small>
Small read_byte(ByteReader& in) {
  return static_cast<Small>(in.read<std::uint8_t>());
}

// Left out if unset, so that what was stored without it encodes to the same bytes.
void write_last_flag(ByteWriter& out, bool flag) {
  if (flag) write_byte(out, flag);
}

bool read_last_flag(ByteReader& in) { return !in.empty() && read_byte<bool>(in); }

void finish(const ByteReader& in) {
  if (!in.ok()) throw std::runtime_error("a stored AMQP definition is cut short");
}

}  // namespace

std::string_view name_of(ExchangeType type) {
  constexpr std::array<std::string_view, 6> kNames{
      "direct", "fanout", "topic", "headers", "x-consistent-hash", "x-delayed-message"};
  return kNames.at(static_cast<std::size_t>(type));
}

std::string_view name_of(QueueType type) {
  constexpr std::array<std::string_view, 3> kNames{"classic", "quorum", "stream"};
  return kNames.at(static_cast<std::size_t>(type));
}

ByteWriter start_stored(std::string& bytes) {
  ByteWriter out(bytes);
  write_byte(out, kVersion);
  return out;
}

ByteReader open_stored(std::string_view bytes) {
  ByteReader in(bytes);
  if (const auto version = in.read<std::uint8_t>(); version != kVersion) {
    throw std::runtime_error(concat("the stored AMQP topology has format version ", version,
                                    ", and this release reads ", kVersion,
                                    ". Run the release that wrote it, or a later one."));
  }
  return in;
}

std::string encode(const VhostMetadata& metadata) {
  std::string bytes;
  ByteWriter out = start_stored(bytes);
  out.sized(metadata.description);
  write_byte(out, metadata.default_queue_type);
  out.varint(metadata.tags.size());
  for (const std::string& tag : metadata.tags) out.sized(tag);
  return bytes;
}

VhostMetadata decode_metadata(std::string_view bytes) {
  ByteReader in = open_stored(bytes);
  VhostMetadata metadata;
  metadata.description = in.sized();
  metadata.default_queue_type = read_byte<QueueType>(in);
  for (std::uint64_t left = in.varint(); left > 0 && in.ok(); --left) metadata.tags.emplace_back(in.sized());
  finish(in);
  return metadata;
}

std::string encode(const Exchange& exchange) {
  std::string bytes;
  ByteWriter out = start_stored(bytes);
  out.sized(exchange.name);
  out.zigzag(exchange.id);
  write_byte(out, exchange.type);
  write_byte(out, exchange.durable);
  write_byte(out, exchange.auto_delete);
  write_byte(out, exchange.internal);
  write_byte(out, exchange.alternate.has_value());
  if (exchange.alternate) out.sized(*exchange.alternate);
  if (exchange.type == ExchangeType::delayed) write_byte(out, exchange.routes_as);
  out.sized(exchange.arguments);
  write_byte(out, exchange.hashed);
  out.sized(exchange.hashed_header);
  return bytes;
}

Exchange decode_exchange(std::string_view bytes) {
  ByteReader in = open_stored(bytes);
  Exchange exchange;
  exchange.name = in.sized();
  exchange.id = in.zigzag();
  exchange.type = read_byte<ExchangeType>(in);
  exchange.durable = read_byte<bool>(in);
  exchange.auto_delete = read_byte<bool>(in);
  exchange.internal = read_byte<bool>(in);
  if (read_byte<bool>(in)) exchange.alternate = in.sized();
  exchange.routes_as = exchange.type == ExchangeType::delayed ? read_byte<ExchangeType>(in) : exchange.type;
  exchange.arguments = in.sized();
  exchange.hashed = read_byte<Hashed>(in);
  exchange.hashed_header = in.sized();
  finish(in);
  return exchange;
}

std::string encode(const Queue& queue) {
  std::string bytes;
  ByteWriter out = start_stored(bytes);
  out.sized(queue.name);
  out.zigzag(queue.id);
  write_byte(out, queue.type);
  write_byte(out, queue.durable);
  write_byte(out, queue.auto_delete);
  write_byte(out, queue.server_named);
  out.sized(queue.owner);
  for (const std::uint8_t byte : queue.topic) write_byte(out, byte);
  out.sized(queue.arguments);
  out.sized(queue.user);
  out.sized(queue.policy.name);
  out.sized(queue.policy.operator_name);
  out.sized(queue.policy.definition);
  out.varint(queue.first_offsets.size());
  for (const Offset first : queue.first_offsets) out.zigzag(first);
  write_last_flag(out, queue.logged_in);
  return bytes;
}

Queue decode_queue(std::string_view bytes) {
  ByteReader in = open_stored(bytes);
  Queue queue;
  queue.name = in.sized();
  queue.id = in.zigzag();
  queue.type = read_byte<QueueType>(in);
  queue.durable = read_byte<bool>(in);
  queue.auto_delete = read_byte<bool>(in);
  queue.server_named = read_byte<bool>(in);
  queue.owner = in.sized();
  for (std::uint8_t& byte : queue.topic) byte = in.read<std::uint8_t>();
  queue.arguments = in.sized();
  queue.user = in.sized();
  queue.policy.name = in.sized();
  queue.policy.operator_name = in.sized();
  queue.policy.definition = in.sized();
  for (std::uint64_t left = in.varint(); left > 0 && in.ok(); --left) queue.first_offsets.push_back(in.zigzag());
  queue.logged_in = read_last_flag(in);
  finish(in);
  queue.settings = settings_of(queue);
  return queue;
}

std::string encode(const Binding& binding) {
  std::string bytes;
  ByteWriter out = start_stored(bytes);
  out.sized(binding.source);
  write_byte(out, binding.to_exchange);
  out.sized(binding.destination);
  out.sized(binding.key);
  out.sized(binding.arguments);
  write_byte(out, binding.source_type);
  out.sized(binding.user);
  write_last_flag(out, binding.logged_in);
  return bytes;
}

Binding decode_binding(std::string_view bytes) {
  ByteReader in = open_stored(bytes);
  Binding binding;
  binding.source = in.sized();
  binding.to_exchange = read_byte<bool>(in);
  binding.destination = in.sized();
  binding.key = in.sized();
  binding.arguments = in.sized();
  binding.source_type = read_byte<ExchangeType>(in);
  binding.user = in.sized();
  binding.logged_in = read_last_flag(in);
  finish(in);
  return binding;
}

}  // namespace braid::amqp
