#pragma once
#include <array>
#include <cstdint>
#include <optional>
#include <stdexcept>
#include <string_view>
#include <vector>

#include "braid/types.h"
#include "native/wire.h"

namespace braid::native {

// The client broke the protocol; its connection is closed.
class Malformed : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// The fields of one protobuf message, found in one pass with no allocation. It views the bytes.
// Accessors without a fallback are for required fields. Everything here throws Malformed.
class Fields {
 public:
  explicit Fields(std::string_view bytes);

  bool has_number(FieldNumber field) const { return (numbers_ >> field & 1) != 0; }
  bool has_text(FieldNumber field) const { return (texts_ >> field & 1) != 0; }

  std::uint64_t number(FieldNumber field) const;
  std::uint64_t number(FieldNumber field, std::uint64_t fallback) const {
    return has_number(field) ? slots_[field].value : fallback;
  }
  std::optional<std::uint64_t> optional_number(FieldNumber field) const {
    return has_number(field) ? std::optional(slots_[field].value) : std::nullopt;
  }
  bool flag(FieldNumber field, bool fallback) const { return has_number(field) ? slots_[field].value != 0 : fallback; }
  std::string_view text(FieldNumber field) const;
  std::string_view text_or_empty(FieldNumber field) const { return has_text(field) ? text(field) : std::string_view(); }

  // Repeated fields.
  std::vector<std::uint64_t> numbers(FieldNumber field) const;
  std::vector<std::string_view> texts(FieldNumber field) const;

 private:
  // Fields with higher numbers are skipped.
  static constexpr FieldNumber kSlots = 32;

  struct Slot {
    std::uint64_t value;  // Or the size of the text.
    const char* text;
  };

  std::string_view bytes_;
  std::uint32_t numbers_ = 0;
  std::uint32_t texts_ = 0;
  std::array<Slot, kSlots> slots_;  // Set only where a mask says so.
};

// A frame without its leading size.
struct Frame {
  Command command{};
  std::string_view body;
  std::string_view payload;
};

Frame parse_frame(std::string_view bytes);

// One bit for each index of a batch, set if that message is not acknowledged. Empty for a whole entry.
using AckSet = std::vector<std::uint64_t>;

struct MessageId {
  EntryId entry;
  AckSet ack_set;
};

MessageId parse_message_id(std::string_view bytes);

}  // namespace braid::native
