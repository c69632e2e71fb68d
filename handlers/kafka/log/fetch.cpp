#include <algorithm>
#include <deque>
#include <memory>
#include <optional>
#include <utility>

#include "braid/kafka_format.h"
#include "braid/schema_bridge.h"
#include "kafka/log/batch_header.h"
#include "kafka/log/messages.h"
#include "kafka/log/requests.h"
#include "kafka/log/topic_rules.h"

namespace braid::kafka {

// A rate charges for a read whether or not it is sent, so one that outlasts its Fetch is kept for the next.
struct PendingRead {
  Offset from = 0;
  Isolation isolation = Isolation::none;
  std::optional<Result<ReadResult>> result;
  Task on_result;
};

namespace {

constexpr Version kFirstWithTimestamps = 2;
constexpr Version kFirstWithSoftLimits = 3;
constexpr Version kFirstWithRecordBatches = 4;
constexpr Version kFirstWithStorageError = 6;
constexpr Version kFirstWithZstd = 10;
constexpr Version kFirstWithTopicIds = 13;

// Partitions are read at the same time, and any read may bring more than the response has room for.
constexpr std::size_t kMaxReadsAhead = 64;
constexpr std::size_t kMaxBytesAhead = std::size_t{64} << 20;
// Entries without records take none of the response's room, so its limits do not size the reads that cross them.
constexpr std::size_t kGapReadBytes = std::size_t{256} << 10;

// How often a Fetch that is past its time looks whether a rate is what holds its reads up.
constexpr Duration kOverdueCheck{20};

std::size_t non_negative(std::int32_t value) { return static_cast<std::size_t>(std::max(value, 0)); }

std::size_t size_of(const KafkaBytes& bytes) { return bytes.head.size() + bytes.tail.size(); }

// Reads every partition once, in request order, and then each again as it grows, until there is enough.
class Fetch {
 public:
  Fetch(Exchange& exchange, FetchRequest& request)
      : exchange_(exchange),
        room_(std::min(non_negative(request.max_bytes), exchange.session().shard().options.max_fetch_bytes)),
        min_bytes_(non_negative(request.min_bytes)),
        max_wait_(request.max_wait_ms),
        isolation_(request.read_committed ? Isolation::decided : Isolation::none) {
    response_.topics.reserve(request.topics.size());
    for (FetchRequest::Topic& topic : request.topics) {
      const Session& session = exchange.session();
      const FoundTopic found = session.if_consumable(
          exchange.version() >= kFirstWithTopicIds ? session.find(topic.id) : session.find(topic.name));
      auto& results = response_.topics.emplace_back(FetchResponse::Topic{std::move(topic.name), topic.id}).partitions;
      results.reserve(topic.partitions.size());
      for (const auto& partition : topic.partitions) {
        auto& out = results.emplace_back(FetchResponse::Partition{partition.index});
        if (request.read_committed) out.aborted.emplace();
        add_source(found, partition, out);
      }
    }
    if (sources_.empty() || max_wait_ <= Duration::zero()) may_wait_ = false;
    exchange.session().parked_reads().clear();
    timer_ = exchange.session().shard().broker.loop().make_timer([this] { on_deadline(); });
    timer_->arm(std::max(max_wait_, Duration::zero()));
    exchange.when_stopping([this] {
      if (reading_.empty()) respond();
    });
  }

  void advance() {
    for (; !reading_.empty() && reading_.front()->result; reading_.pop_front()) {
      Source& source = *reading_.front();
      bytes_ahead_ -= source.allowance;
      const Progress progress = take(source, *source.result);
      source.result.reset();
      // It keeps its place in the order.
      if (progress == Progress::in_gap) return read(source, kGapReadBytes);
    }
    for (; !due_.empty() && reading_.size() < kMaxReadsAhead && bytes_ahead_ < kMaxBytesAhead; due_.pop_front()) {
      reading_.push_back(due_.front());
      read(*due_.front(), 0);
    }
    if (!reading_.empty()) return;
    satisfied() ? respond() : wait();
  }

 private:
  enum class Progress : std::uint8_t {
    open,    // The partition may give more.
    in_gap,  // It has given nothing so far, but has more entries.
    closed,
  };

  struct Source {
    FetchResponse::Partition* out = nullptr;
    TopicPtr topic;
    Reader* reader = nullptr;
    Offset next = 0;
    std::size_t room = 0;
    std::size_t allowance = 0;  // Of the read in progress.
    std::optional<Result<ReadResult>> result;
    EntryPtr gap;             // The last entry taken, if it has no records and is no marker.
    Offset listed_until = 0;  // Aborted transactions that begin below it are in the response.
    std::shared_ptr<PendingRead> pending;

    PartitionId id() const { return {topic->id, static_cast<PartitionIndex>(out->index)}; }
  };

  bool satisfied() const { return !may_wait_ || ready_bytes_ >= min_bytes_; }
  bool converts_down() const { return exchange_.version() < kFirstWithRecordBatches; }
  bool has_hard_limit() const { return exchange_.version() < kFirstWithSoftLimits; }

  // Where the version allows, the first batch is sent however large, so that a consumer always gets further.
  bool fits(const Source& source, std::size_t size) const {
    if (empty_) return size <= source.room || !has_hard_limit();
    return size <= std::min(source.room, room_);
  }

  Progress add_source(const FoundTopic& found, const FetchRequest::Partition& partition,
                      FetchResponse::Partition& out) {
    const Code refusal = found.check(partition.index, partition.leader_epoch);
    if (refusal != Code::none) return fail(out, refusal);
    Session& session = exchange_.session();
    const Result<Reader*> reader = session.reader(found.topic, partition.index);
    if (!reader) return fail(out, to_code(reader.error(), Operation::read));
    if (converts_down() && !session.rules(found.topic).converts_down) return fail(out, Code::unsupported_version);
    (*reader)->set_isolation(isolation_);
    Source& source =
        sources_.emplace_back(Source{&out, found.topic, *reader, partition.offset, non_negative(partition.max_bytes)});
    if (const auto parked = session.parked_reads().extract(source.id())) {
      const PendingRead& read = *parked.mapped();
      if (read.from == source.next && read.isolation == isolation_) source.pending = parked.mapped();
    }
    due_.push_back(&source);
    return Progress::open;
  }

  // Batches already taken are sent instead; the next fetch meets the error again.
  Progress fail(FetchResponse::Partition& out, Code code) {
    may_wait_ = false;
    if (code == Code::storage_error && exchange_.version() < kFirstWithStorageError)
      code = Code::not_leader_or_follower;
    if (out.records.batches.empty()) out = {out.index, code};
    return Progress::closed;
  }

  void read(Source& source, std::size_t least_bytes) {
    source.allowance = std::max(std::min(source.room, room_), least_bytes);
    bytes_ahead_ += source.allowance;
    if (hurried_ || !fits(source, 1)) return ask_status(source);
    if (!source.pending) {
      source.pending = std::make_shared<PendingRead>(PendingRead{source.next, isolation_});
      source.reader->read(source.next, source.allowance, [pending = source.pending](Result<ReadResult> result) {
        pending->result = std::move(result);
        if (const Task on_result = std::exchange(pending->on_result, {})) on_result();
      });
    }
    Task collect = [this, &source] {
      source.result = std::move(std::exchange(source.pending, {})->result);
      advance();
    };
    if (!source.pending->result) {
      source.pending->on_result = std::move(collect);
    } else {
      exchange_.session().post(std::move(collect));
    }
  }

  void ask_status(Source& source) {
    source.reader->status([this, &source](Result<PartitionStatus> status) {
      if (!status) {
        source.result = status.error();
      } else if (source.next < status->start || source.next > status->end) {
        source.result = Error{Errc::out_of_range, {}};
      } else {
        source.result = ReadResult{{}, *status};
      }
      advance();
    });
  }

  Duration throttled_for() const { return exchange_.session().client().throttling().reading; }

  void on_deadline() {
    may_wait_ = false;
    if (reading_.empty()) return advance();
    if (throttled_for() <= Duration::zero()) return timer_->arm(kOverdueCheck);
    hurried_ = true;
    for (Source* source : reading_) {
      if (source->pending && std::exchange(source->pending->on_result, {})) ask_status(*source);
    }
  }

  Progress take(Source& source, const Result<ReadResult>& result) {
    FetchResponse::Partition& out = *source.out;
    if (!result) return fail(out, to_code(result.error(), Operation::read));
    out.high_watermark = result->status.end;
    out.last_stable = result->status.stable;
    out.log_start = result->status.start;

    Progress progress = Progress::open;
    for (const EntryPtr& entry : result->entries) {
      progress = take_entry(source, entry);
      if (progress == Progress::closed) break;
    }
    list_aborted(source, result->aborted);
    if (progress == Progress::closed) return progress;
    if (!fits(source, 1)) return fill(source, 1);
    // Some clients do not move past an empty batch, and old ones cannot be sent one.
    const Offset end = isolation_ == Isolation::none ? result->status.end : result->status.stable;
    if (out.records.batches.empty() && !result->entries.empty() && source.next < end) return Progress::in_gap;
    // A gap at the end is news, which brings the client's position up to the end.
    if (source.gap && ready_bytes_ == 0) ready_bytes_ = 1;
    drained_.push_back(&source);
    return progress;
  }

  Progress take_entry(Source& source, const EntryPtr& entry) {
    if (!fits(source, 1)) return fill(source, 1);
    const Batch& batch = entry->batch;
    if (!batch.has_records() && (converts_down() || !batch.transaction.is_marker())) {
      if (!converts_down()) source.gap = entry;
      source.next = entry->end_offset();
      return Progress::open;
    }
    if (exchange_.version() < kFirstWithZstd && kafka_codec_of(batch) == KafkaCodec::zstd) {
      return fail(*source.out, Code::unsupported_compression_type);
    }
    const EntryPtr recast = recast_for_kafka(exchange_.session().client().schemas(), *source.topic, entry);
    Result<KafkaBytes> bytes = encode(recast, source.next);
    if (!bytes) return fail(*source.out, to_code(bytes.error(), Operation::read));
    const std::size_t size = size_of(*bytes);
    if (!fits(source, size)) return has_hard_limit() ? cut_short(source, recast, size) : fill(source, size);
    if (size > 0) add(source, std::move(*bytes));
    source.gap.reset();
    source.next = entry->end_offset();
    return Progress::open;
  }

  Result<KafkaBytes> encode(const EntryPtr& entry, Offset from, std::optional<std::size_t> cut_at = {}) const {
    if (converts_down()) {
      Result<std::string> set =
          to_kafka_message_set(entry, exchange_.version() < kFirstWithTimestamps ? 0 : 1, from, cut_at);
      if (!set) return set.error();
      return KafkaBytes{{}, SharedBytes(std::move(*set))};
    }
    Result<KafkaBytes> batch = to_kafka_batch(entry);
    if (batch) set_leader_epoch(*batch, kLeaderEpoch);
    return batch;
  }

  void add(Source& source, KafkaBytes bytes) {
    const std::size_t size = size_of(bytes);
    source.out->records.batches.push_back(std::move(bytes));
    source.out->records.size += size;
    source.room -= std::min(source.room, size);
    room_ -= std::min(room_, size);
    ready_bytes_ += size;
    empty_ = false;
  }

  // Gives the messages that fit, and the start of the next. From that alone, a client learns that its limit is too low.
  Progress cut_short(Source& source, const EntryPtr& entry, std::size_t size) {
    if (!source.out->records.batches.empty() || !fits(source, source.room)) return fill(source, size);
    Result<KafkaBytes> bytes = encode(entry, source.next, source.room);
    if (!bytes) return fail(*source.out, to_code(bytes.error(), Operation::read));
    add(source, std::move(*bytes));
    return fill(source, 0);
  }

  // A transaction that spans several reads comes with each of them.
  static void list_aborted(Source& source, const std::vector<AbortedTransaction>& aborted) {
    if (source.out->records.batches.empty()) return;
    for (const AbortedTransaction& transaction : aborted) {
      if (transaction.first < source.listed_until || transaction.first >= source.next) continue;
      source.out->aborted->push_back({transaction.transactor, transaction.first});
    }
    source.listed_until = source.next;
  }

  // Waiting would bring nothing more from this partition, so it counts as having given its limit.
  Progress fill(const Source& source, std::size_t refused_size) {
    ready_bytes_ += source.room;
    if (refused_size <= room_) return Progress::closed;
    // The response is as good as full: spare the other partitions their reads.
    room_ = 0;
    may_wait_ = false;
    return Progress::closed;
  }

  void respond() {
    lifetime_.renew();
    timer_.reset();
    // A client goes on from the end of the last batch, so one empty batch stands for any run of them.
    for (Source& source : sources_) {
      if (source.pending && hurried_) exchange_.session().parked_reads()[source.id()] = source.pending;
      if (!source.gap || source.out->error != Code::none) continue;
      Result<KafkaBytes> bytes = encode(source.gap, source.next);
      if (bytes && fits(source, size_of(*bytes))) add(source, std::move(*bytes));
    }
    response_.throttle_ms = to_throttle_ms(throttled_for());
    exchange_.respond(response_);
  }

  void wait() {
    for (Source* source : std::exchange(drained_, {})) {
      source->reader->wait_for(source->next, lifetime_.guard([this, source] {
        if (satisfied()) return;
        due_.push_back(source);
        advance();
      }));
    }
  }

  Exchange& exchange_;
  FetchResponse response_;
  std::deque<Source> sources_;
  std::deque<Source*> due_;
  std::deque<Source*> reading_;  // Results are taken in this order, which decides who gets the room.
  std::vector<Source*> drained_;
  std::size_t bytes_ahead_ = 0;
  std::size_t room_;
  std::size_t ready_bytes_ = 0;
  std::size_t min_bytes_;
  Duration max_wait_;
  Isolation isolation_;
  bool may_wait_ = true;
  bool empty_ = true;
  bool hurried_ = false;  // A rate has used up its time, so it asks only where the partitions end.
  std::unique_ptr<Timer> timer_;
  Lifetime lifetime_;
};

}  // namespace

void serve(Exchange& exchange, FetchRequest& request) {
  // Epochs 0 and -1 ask for a full fetch. Others continue a session, and none is ever given out.
  if (request.session_epoch != 0 && request.session_epoch != -1) {
    FetchResponse response{.error = Code::fetch_session_id_not_found};
    return exchange.respond(response);
  }
  exchange.keep<Fetch>(request).advance();
}

}  // namespace braid::kafka
