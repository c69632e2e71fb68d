#pragma once
#include <cstdint>
#include <deque>
#include <memory>
#include <optional>

#include "native/link.h"

namespace braid::native {

// Answers a producer's SENDs in the order that they came, whatever the order of their outcomes.
class Receipts {
 public:
  using Place = std::uint64_t;

  Receipts(Link& link, std::uint64_t producer) : link_(link), producer_(producer) {}

  bool empty() const { return waiting_.empty(); }
  Place reserve(std::uint64_t sequence, std::uint64_t highest_sequence);
  void confirm(Place place, EntryId id);
  // For a message that would fail the same way again.
  void refuse(Place place, const Error& error);
  // No later receipt may overtake the oldest message, so none is sent. The client sends them all again.
  void abandon(const std::optional<Refusal>& reason);

 private:
  struct Waiting {
    std::uint64_t sequence = 0;
    std::uint64_t highest_sequence = 0;
    std::optional<EntryId> id;
    std::unique_ptr<Refusal> refusal;
  };

  void send_settled();

  Link& link_;
  const std::uint64_t producer_;
  std::deque<Waiting> waiting_;
  Place first_ = 0;
};

}  // namespace braid::native
