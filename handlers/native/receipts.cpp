#include "native/receipts.h"

namespace braid::native {

Receipts::Place Receipts::reserve(std::uint64_t sequence, std::uint64_t highest_sequence) {
  waiting_.push_back({sequence, highest_sequence});
  return first_ + waiting_.size() - 1;
}

void Receipts::confirm(Place place, EntryId id) {
  if (place < first_) return;
  waiting_[place - first_].id = id;
  send_settled();
}

void Receipts::refuse(Place place, const Error& error) {
  if (place < first_) return;
  // Each client fails a single message on one code only, and on any other resends it until it times out. Go's has
  // no such code, and after NotAllowedError would hear no further receipt.
  const bool as_checksum = error.code == Errc::corrupt || link_.traits.is_cpp || link_.traits.is_go;
  waiting_[place - first_].refusal =
      std::make_unique<Refusal>(Refusal{as_checksum ? ServerError::checksum : ServerError::not_allowed, error.message});
  send_settled();
}

void Receipts::abandon(const std::optional<Refusal>& reason) {
  if (reason && !waiting_.empty()) link_.replies.send_error(producer_, waiting_.front().sequence, *reason);
  first_ += waiting_.size();
  waiting_.clear();
}

void Receipts::send_settled() {
  for (; !waiting_.empty(); waiting_.pop_front(), ++first_) {
    const Waiting& oldest = waiting_.front();
    if (oldest.refusal) {
      link_.replies.send_error(producer_, oldest.sequence, *oldest.refusal);
    } else if (oldest.id) {
      link_.replies.send_receipt(producer_, oldest.sequence, oldest.highest_sequence, *oldest.id);
    } else {
      return;
    }
  }
}

}  // namespace braid::native
