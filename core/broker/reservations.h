#pragma once
#include <map>
#include <string>
#include <vector>

#include "braid/offset_set.h"
#include "log/durable_map.h"

namespace braid::broker {

// The records of a subscription that open transactions have acknowledged. Changes go to `map` at once, under
// `prefix`, unless it is null.
class Reservations {
 public:
  struct Store {
    log::DurableMap* map = nullptr;
    std::string prefix;
  };

  const OffsetSet& all() const { return all_; }
  bool has(const TransactionId& transaction) const { return by_transaction_.contains(transaction); }
  bool taken_by_another(const TransactionId& transaction, OffsetRange offsets) const;

  void add(const TransactionId& transaction, OffsetRange offsets, const Store& store);
  // Gives what the transaction had.
  std::vector<OffsetRange> end(const TransactionId& transaction, const Store& store);
  void clear(const Store& store);
  // False if a value cannot be read.
  bool load(const Store& store);

 private:
  std::map<TransactionId, OffsetSet> by_transaction_;
  OffsetSet all_;
};

}  // namespace braid::broker
