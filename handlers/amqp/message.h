#pragma once
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "amqp/field_table.h"
#include "braid/consumer.h"
#include "braid/metrics.h"
#include "braid/record.h"

// A message's properties to and from a Record.
namespace braid::amqp {

// The properties of a content header, as views.
struct Properties {
  std::uint16_t flags = 0;
  std::optional<std::string_view> content_type;
  std::string_view content_encoding;
  std::string_view table;
  std::uint8_t delivery_mode = 0;
  std::uint8_t priority = 0;
  std::optional<std::string_view> correlation_id;
  std::optional<std::string_view> reply_to;
  // The wire form of all that follows reply-to, which includes all below.
  std::string_view tail;
  std::optional<std::string_view> expiration;
  std::optional<std::string_view> message_id;
  std::optional<std::uint64_t> timestamp;
  std::optional<std::string_view> type;
  std::optional<std::string_view> user_id;
  std::optional<std::string_view> app_id;
};

// What counts when a stored message is routed again, and its headers do not tell.
struct HiddenRouting {
  std::string_view blind_keys;     // The members of its BCC header.
  bool ignores_copy_keys = false;  // A dead-letter routing key has replaced those in its CC header.
};

// `bytes` starts at the property flags. Throws a Refusal.
Properties parse_properties(std::string_view bytes);

// All of a record but its key and value. It views the arguments; `origin_data` is scratch space.
// Throws a Refusal for a bad expiration.
Record to_record(std::string_view exchange, const Properties& properties, const FieldTable& headers, Timestamp now,
                 std::string& origin_data, const HiddenRouting& hidden = {});

// About the memory that a copy takes.
std::size_t size_of(const Record& record);

// Why a message counts as dropped that could not be stored in a queue.
Drop drop_for(const Error& error);

// The origin_data of a foreign record that the bridge copies into a queue.
std::string bridged_origin_data();

// A stored record, as an AMQP client gets it.
class Outgoing {
 public:
  // Views its arguments. Throws a Refusal if a later release wrote the record.
  Outgoing(const Record& record, PartitionIndex partition, bool written_by_amqp, std::string_view queue);

  std::string_view exchange() const { return exchange_; }
  std::string_view routing_key() const { return routing_key_; }
  const HiddenRouting& hidden_routing() const { return hidden_; }
  // Adds a header, in place of any of that name. One at most, with a name of up to 16 bytes.
  void stamp(std::string_view name, std::int64_t value);
  // Appends the flags and properties. Headers are left out as needed to stay within `limit` bytes.
  void write_properties(std::string& out, std::size_t limit) const;

 private:
  void adopt_foreign();
  void write_own_table(std::string& out, std::size_t room) const;
  void write_fitted_table(std::string& out, std::size_t room) const;

  const Record& record_;
  PartitionIndex partition_;
  std::string_view exchange_;
  std::string_view routing_key_;
  HiddenRouting hidden_;
  Properties properties_;
  std::string_view stamp_name_;
  std::int64_t stamp_value_ = 0;
  bool foreign_ = true;
  bool key_in_header_ = false;
};

}  // namespace braid::amqp
