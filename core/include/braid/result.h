#pragma once
#include <cstdint>
#include <optional>
#include <string>
#include <utility>

#include "braid/callback.h"

namespace braid {

enum class Errc : std::uint8_t {
  invalid_argument,
  not_found,
  already_exists,
  denied,              // The Authorizer refused.
  busy,                // In use by someone else.
  conflict,            // A compare-and-set lost.
  too_large,           // Past a size limit.
  limit_reached,       // Past a count limit.
  out_of_range,        // An offset below the start of a partition or past its end.
  out_of_sequence,     // A producer skipped a sequence number.
  fenced,              // A newer owner or producer epoch exists.
  unknown_transactor,  // No such name is claimed with this id.
  no_transaction,      // No transaction is in the phase that the request needs.
  repositioned,        // The subscription was moved to another offset.
  corrupt,             // Bytes that fail their checksum or cannot be parsed.
  unsupported,
  moved,            // The owner changed before it answered. Ask again.
  outcome_unknown,  // The operation may or may not have taken effect.
  unavailable,      // Nothing happened; a later attempt may work.
  io,
  over_quota,  // A backlog is at its quota. Nothing was stored.
};

// Programs match on the code; people read the message.
struct Error {
  Errc code;
  std::string message;
};

// A value or an Error. Reading the one that is absent throws std::bad_optional_access.
template <typename T = void>
class [[nodiscard]] Result {
 public:
  Result(const T& value) : value_(value) {}
  Result(T&& value) : value_(std::move(value)) {}
  Result(Error error) : error_(std::move(error)) {}

  explicit operator bool() const { return value_.has_value(); }
  T& operator*() { return value_.value(); }
  const T& operator*() const { return value_.value(); }
  T* operator->() { return &value_.value(); }
  const T* operator->() const { return &value_.value(); }
  const Error& error() const { return error_.value(); }
  bool is(Errc code) const { return error_ && error_->code == code; }

 private:
  std::optional<T> value_;
  std::optional<Error> error_;
};

template <>
class [[nodiscard]] Result<void> {
 public:
  Result() = default;
  Result(Error error) : error_(std::move(error)) {}

  explicit operator bool() const { return !error_.has_value(); }
  const Error& error() const { return error_.value(); }
  bool is(Errc code) const { return error_ && error_->code == code; }

 private:
  std::optional<Error> error_;
};

using Status = Result<>;

// The completion of an asynchronous call. It runs at most once, on the caller's shard, and never
// before the call returns.
template <typename T = void>
using Done = Callback<void(Result<T>)>;

}  // namespace braid
