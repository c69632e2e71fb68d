#include "native/chunk_collector.h"

#include "braid/pulsar_format.h"
#include "braid/pulsar_positions.h"
#include "braid/text.h"

namespace braid::native {
namespace {

using F = field::Metadata;

constexpr Duration kStallAfter{250};
constexpr Duration kAbandonedAfter = std::chrono::minutes(1);
constexpr std::size_t kMaxConnectionBytes = std::size_t{512} << 20;
// What a chunk takes in memory besides its bytes.
constexpr std::size_t kChunkOverhead = 128;

Error invalid(std::string message) { return {Errc::invalid_argument, std::move(message)}; }

}  // namespace

ChunkCollector::ChunkCollector(Link& link, Receipts& receipts, TopicPartition partition)
    : link_(link),
      receipts_(receipts),
      partition_(std::move(partition)),
      patience_(kStallAfter),
      timer_(link.broker.loop().make_timer([this] { on_timer(); })) {}

ChunkCollector::~ChunkCollector() {
  while (!partials_.empty()) take(partials_.begin());
}

bool ChunkCollector::has_begun(const Fields& metadata) const {
  return metadata.number(F::kChunk, 0) == 0 || partials_.contains(metadata.text_or_empty(F::kUuid));
}

std::optional<ChunkCollector::Whole> ChunkCollector::add(const Fields& metadata, SharedBytes chunk,
                                                         Receipts::Place place, const Topic& topic) {
  const std::string uuid(metadata.text_or_empty(F::kUuid));
  const std::uint64_t number = metadata.number(F::kChunk, 0);
  if (const auto old = partials_.find(uuid); old != partials_.end() && number == 0) {
    fail(take(old), invalid("the message began again before its last chunk"));
  }
  const auto at = partials_.try_emplace(uuid).first;
  Partial& partial = at->second;
  const std::size_t expected = partial.chunks.size();
  partial.bytes += chunk.size();
  link_.chunk_bytes += chunk.size() + kChunkOverhead;
  partial.chunks.push_back(std::move(chunk));
  partial.places.push_back(place);
  partial.grown_at = link_.broker.loop().uptime();

  const std::size_t limit = pulsar_chunks_limit(topic.max_message_bytes());
  if (number != expected) {
    fail(take(at),
         invalid(concat("chunk ", number, " came where chunk ", expected, " was due; send the message again")));
  } else if (partial.bytes > limit) {
    fail(take(at), {Errc::too_large, concat("the chunks of a message may have ", limit, " bytes together")});
  } else if (link_.chunk_bytes > kMaxConnectionBytes) {
    fail(take(at),
         {Errc::too_large, concat("a connection's unfinished messages may have ", kMaxConnectionBytes, " bytes")});
  } else if (number + 1 < metadata.number(F::kChunks)) {
    timer_->arm(patience_);
  } else {
    Partial whole = take(at);
    Result<Batch> batch = join_pulsar_chunks(whole.chunks);
    if (!batch) {
      fail(whole, batch.error());
      return std::nullopt;
    }
    whole.places.pop_back();
    return Whole{std::move(*batch), std::move(whole.places)};
  }
  return std::nullopt;
}

ChunkCollector::Partial ChunkCollector::take(Partials::iterator partial) {
  Partial taken = std::move(partials_.extract(partial).mapped());
  link_.chunk_bytes -= taken.bytes + taken.chunks.size() * kChunkOverhead;
  return taken;
}

void ChunkCollector::fail(const Partial& partial, const Error& error) {
  for (const Receipts::Place place : partial.places) receipts_.refuse(place, error);
}

void ChunkCollector::fail_all(const Error& error) {
  while (!partials_.empty()) fail(take(partials_.begin()), error);
}

void ChunkCollector::on_timer() {
  if (link_.inside_frame || link_.transport.reading_paused()) return timer_->arm(kStallAfter);
  const Duration now = link_.broker.loop().uptime();
  bool receipts_wait = false;
  for (auto next = partials_.begin(); next != partials_.end();) {
    const auto partial = next++;
    if (!partial->second.places.empty()) {
      receipts_wait = true;
    } else if (now - partial->second.grown_at >= kAbandonedAfter) {
      take(partial);
    }
  }
  if (!partials_.empty()) timer_->arm(kAbandonedAfter);
  if (!receipts_wait) return;

  patience_ = Duration{0};
  if (!reader_) {
    Result<std::unique_ptr<Reader>> reader = link_.client->reader(partition_.topic, partition_.index);
    if (!reader) return confirm_early({0, 0});
    reader_ = std::move(*reader);
  }
  // Clients seek by the first chunk's id, so it must be a bound below the message.
  find_last(*reader_, {kLatest, kLatest}, [this](const Result<LastPosition>& last) {
    confirm_early(last && last->last.entry >= 0 ? EntryId{last->last.ledger, last->last.entry + 1} : EntryId{0, 0});
  });
}

void ChunkCollector::confirm_early(EntryId id) {
  for (auto& partial : partials_) {
    for (const Receipts::Place place : std::exchange(partial.second.places, {})) receipts_.confirm(place, id);
  }
}

}  // namespace braid::native
