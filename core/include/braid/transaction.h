#pragma once
#include <cstdint>
#include <string>
#include <vector>

#include "braid/result.h"
#include "braid/types.h"

namespace braid {

inline constexpr std::size_t kMaxTransactorNameBytes = 4096;

// Runs transactions, one at a time. Whoever last claimed the name holds its present id and epoch.
struct Transactor {
  std::string name;  // Scoped by handler and namespace.
  std::int64_t id = -1;
  std::int16_t epoch = -1;
};

// One of the handler's Homes in the client's namespace.
struct HomeRef {
  std::string kind;
  std::string key;

  auto operator<=>(const HomeRef&) const = default;
};

// Those who hear how a transaction ends: a partition stores a marker, and a Home gets on_transaction_end().
struct Participants {
  std::vector<PartitionId> partitions;
  std::vector<HomeRef> homes;
  std::vector<PartitionId> acknowledged_in;  // These store no marker, unless they are among `partitions` too.
};

enum class Enlistment : std::uint8_t {
  make,   // Add them, and begin a transaction if none is open.
  check,  // Fail as no_transaction unless they are in the open one.
};

enum class NextEpoch : std::uint8_t {
  same,
  raised,  // Nothing sent for this transaction can then be taken for part of the next.
};

// Stored on disk: never renumber.
enum class TransactionPhase : std::uint8_t { none, open, committing, aborting, committed, aborted };

struct TransactionStatus {
  Transactor transactor;
  Duration timeout{0};
  TransactionPhase phase = TransactionPhase::none;
  Timestamp began_at = -1;              // Of the latest transaction.
  std::vector<PartitionId> partitions;  // Of one that has not ended.
};

// The broker's one transaction coordinator. What a call changed is durable when it completes, and a
// call that ends as outcome_unknown may be repeated. Calls fail as
//   unknown_transactor   the name was never claimed, has expired, or has another id;
//   fenced               the epoch is not the present one;
//   no_transaction       the request does not fit the transaction's phase;
//   busy                 the last transaction is decided, but a participant cannot be reached yet.
class Transactions {
 public:
  virtual ~Transactions() = default;

  // Aborts the name's open transaction and gives a higher epoch, or a new id once the epochs are used
  // up. With an id, it is the holder who asks, and a former holder is refused. A transaction that is
  // open for longer than `timeout` is aborted, and the epoch is raised.
  virtual void claim(Transactor transactor, Duration timeout, Done<Transactor> done) = 0;

  // Opens a transaction under a new transactor that runs no other, and is forgotten minutes after it ends. Its name
  // is its id in decimal and its epoch is 0, so the id alone says which is meant.
  virtual void begin(Duration timeout, Done<Transactor> done) = 0;

  // The caller must have checked its user's rights on the participants.
  virtual void enlist(Transactor transactor, Participants participants, Enlistment how, Done<TransactionId> done) = 0;

  // Completes once the verdict is durable and every participant that can be reached has it. Gives who
  // to be from now on. Repeating the last verdict succeeds.
  virtual void end(Transactor transactor, Verdict verdict, NextEpoch next, Done<Transactor> done) = 0;

  virtual void describe(std::string name, Done<TransactionStatus> done) = 0;
  // This handler's transactors in the client's namespace that the user may see, by name.
  virtual void list(Done<std::vector<TransactionStatus>> done) = 0;
};

}  // namespace braid
