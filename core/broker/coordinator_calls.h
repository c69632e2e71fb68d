#pragma once
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "braid/transaction.h"

// The messages between a client and the Home that coordinates one transactor.
namespace braid::broker {

// A handler's own kinds have a slash.
inline constexpr std::string_view kCoordinatorKind = "transactor";

struct CoordinatorCall {
  enum class Kind : std::uint8_t { claim, begin, enlist, check, end, end_and_raise, describe };

  Kind kind = Kind::describe;
  std::int64_t id = -1;
  std::int16_t epoch = -1;
  Duration timeout{0};
  Verdict verdict = Verdict::abort;
  Participants participants;
  std::string user;  // Empty on an open broker, where it is only a claim.

  std::string encode() const;
  static CoordinatorCall decode(std::string_view bytes);
};

// Answers every kind of call. The transactor's name is left out, and only describe lists partitions.
struct CoordinatorAnswer {
  TransactionStatus status;
  TransactionId transaction;

  std::string encode() const;
  static CoordinatorAnswer decode(std::string_view bytes);
};

// As they are spelt in a call, and in the keys of the coordinator's Table.
std::vector<std::string> encode_participants(const Participants& participants);
// Adds those in `bytes`. False if they cannot be read.
bool decode_participants(std::string_view bytes, Participants& participants);

}  // namespace braid::broker
