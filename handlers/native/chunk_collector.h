#pragma once
#include <cstddef>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "native/receipts.h"
#include "native/topics.h"

namespace braid::native {

// Gathers a producer's chunks until a message is whole, so that it is stored at one offset. Their receipts wait for
// that, so a client that loses its connection sends them all again. Only if the client stalls, as one does that may
// have few sends pending, do the receipts go early; the last chunk's, which its application sees, never does.
class ChunkCollector {
 public:
  struct Whole {
    Batch batch;
    std::vector<Receipts::Place> earlier;  // The receipts that still wait, but for the last chunk's.
  };

  ChunkCollector(Link& link, Receipts& receipts, TopicPartition partition);
  ~ChunkCollector();

  bool empty() const { return partials_.empty(); }
  bool has_begun(const Fields& metadata) const;
  // Takes care of the receipt at `place`, unless this was the last chunk.
  std::optional<Whole> add(const Fields& metadata, SharedBytes chunk, Receipts::Place place, const Topic& topic);
  void fail_all(const Error& error);

 private:
  struct Partial {
    std::vector<SharedBytes> chunks;
    std::vector<Receipts::Place> places;
    std::size_t bytes = 0;
    Duration grown_at{0};
  };
  using Partials = std::map<std::string, Partial, std::less<>>;

  Partial take(Partials::iterator partial);
  void fail(const Partial& partial, const Error& error);
  void on_timer();
  void confirm_early(EntryId id);

  Link& link_;
  Receipts& receipts_;
  const TopicPartition partition_;
  Partials partials_;  // By uuid.
  Duration patience_;
  std::unique_ptr<Timer> timer_;
  std::unique_ptr<Reader> reader_;
};

}  // namespace braid::native
