#include "broker/reservations.h"

#include "broker/stored_form.h"

namespace braid::broker {
namespace {

std::string key_of(std::string prefix, const TransactionId& transaction) {
  ByteWriter out(prefix);
  out.write<std::int64_t>(transaction.transactor);
  out.write<std::int64_t>(transaction.number);
  return prefix;
}

}  // namespace

bool Reservations::taken_by_another(const TransactionId& transaction, OffsetRange offsets) const {
  const auto own = by_transaction_.find(transaction);
  return all_.count_within(offsets) > (own == by_transaction_.end() ? 0 : own->second.count_within(offsets));
}

// One key for each range, so that an acknowledgement costs the same however many its transaction has made.
void Reservations::add(const TransactionId& transaction, OffsetRange offsets, const Store& store) {
  by_transaction_[transaction].add(offsets);
  all_.add(offsets);
  if (store.map == nullptr) return;
  std::string key = key_of(store.prefix, transaction);
  ByteWriter out(key);
  out.varint(offsets.begin);
  out.varint(offsets.size());
  store.map->put(key, versioned());
}

std::vector<OffsetRange> Reservations::end(const TransactionId& transaction, const Store& store) {
  const auto ended = by_transaction_.extract(transaction);
  if (!ended) return {};
  std::vector<OffsetRange> ranges = ended.mapped().within();
  for (const OffsetRange& range : ranges) all_.remove(range);
  if (store.map != nullptr) store.map->erase_prefix(key_of(store.prefix, transaction));
  return ranges;
}

void Reservations::clear(const Store& store) {
  if (store.map != nullptr && !all_.empty()) store.map->erase_prefix(store.prefix);
  *this = {};
}

bool Reservations::load(const Store& store) {
  const log::DurableMap::Items& items = store.map->items();
  for (auto at = items.lower_bound(store.prefix); at != items.end() && at->first.starts_with(store.prefix); ++at) {
    ByteReader in(std::string_view(at->first).substr(store.prefix.size()));
    const TransactionId transaction{in.read<std::int64_t>(), in.read<std::int64_t>()};
    const auto begin = static_cast<Offset>(in.varint());
    const OffsetRange offsets{begin, static_cast<Offset>(begin + in.varint())};
    if (!in.ok() || !read_versioned(at->second).ok()) return false;
    add(transaction, offsets, {});
  }
  return true;
}

}  // namespace braid::broker
