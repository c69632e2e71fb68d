#include <algorithm>
#include <deque>
#include <limits>
#include <map>
#include <utility>

#include "braid/kafka_format.h"
#include "braid/schema_bridge.h"
#include "kafka/log/batch_header.h"
#include "kafka/share/calls.h"
#include "kafka/share/requests.h"
#include "kafka/share/share_session.h"

namespace braid::kafka {
namespace {

using share::Refusal;
using share::SharePartition;
using share::ShareSession;
using Acquired = ShareFetchResponse::Acquired;

constexpr std::size_t kMaxSessionPartitions = 200'000;

// Takes from one partition after another until the response is full. It waits only while it has
// nothing, so that no record is locked to a member who cannot see it yet.
class ShareFetch {
 public:
  ShareFetch(Exchange& exchange, ShareSession& session, const ShareFetchRequest& request)
      : exchange_(exchange),
        session_(session),
        records_left_(request.max_records),
        room_(std::min(static_cast<std::size_t>(std::max(request.max_bytes, 0)),
                       exchange.session().shard().options.max_fetch_bytes)),
        batch_size_(request.batch_size),
        max_wait_(request.max_wait_ms),
        whole_batches_(request.mode == ShareFetchRequest::Mode::whole_batches),
        closing_(request.session.epoch == ShareSessionRef::kClose) {
    response_.lock_ms = static_cast<std::int32_t>(session.lock_duration().count());
  }

  void start(const ShareFetchRequest& request) {
    if (!closing_) session_.change_fetched(request);
    if (session_.fetched().size() > kMaxSessionPartitions) {
      response_ = {Code::invalid_request, concat("a share session can have ", kMaxSessionPartitions, " partitions")};
      return session_.close([this] { respond(); });
    }
    session_.acknowledge(request.topics, request.renews, report_acknowledgement_,
                         [part = pending_.expect()] { part.arrived(); });
    if (closing_ || records_left_ <= 0 || room_ == 0) return pending_.arrived();

    for (const ShareTopic& topic : request.topics) {
      for (const ShareTopic::Partition& partition : topic.partitions) {
        const PartitionId id{topic.id, static_cast<PartitionIndex>(partition.index)};
        if (session_.fetched().contains(id)) results_.try_emplace(id);
      }
    }
    find_sources();
  }

 private:
  // What one partition has given, in offset order whatever the order of taking.
  struct Haul {
    std::map<Offset, KafkaBytes> batches;
    std::map<Offset, Acquired> acquired;
  };

  void find_sources() {
    std::vector<SharePartition*> sources;
    std::vector<SharePartition*> detached;
    FoundTopic found;
    for (const PartitionId& id : session_.fetched()) {
      if (!found.topic || found.topic->id != id.topic) {
        found = exchange_.session().if_consumable(exchange_.session().find(id.topic));
      }
      if (const Code error = found.check(static_cast<std::int32_t>(id.index)); error != Code::none) {
        report_(id, {error});
        continue;
      }
      SharePartition* source = sources.emplace_back(&session_.partition(found.topic, id.index));
      source->attached() ? source->follow(session_.rules()) : detached.push_back(source);
    }
    const auto had_turn = [this](const SharePartition* source) { return source->id() <= session_.last_served(); };
    std::rotate(sources.begin(), std::partition_point(sources.begin(), sources.end(), had_turn), sources.end());
    session_.attach(detached, report_, [this, detached, sources = std::move(sources)] {
      newcomer_ = std::any_of(detached.begin(), detached.end(), [](const auto* source) { return source->attached(); });
      for (SharePartition* source : sources) {
        if (source->attached()) enlist(*source);
      }
      advance();
    });
  }

  void enlist(SharePartition& source) {
    if (source.worth_taking()) return due_.push_back(&source);
    source.on_worth_taking(lifetime_.guard([this, &source] {
      due_.push_back(&source);
      advance();
    }));
  }

  void advance() {
    if (taking_) return;
    if (!full() && !due_.empty() && (!newcomer_ || hauls_.empty())) {
      SharePartition& source = *due_.front();
      due_.pop_front();
      return take(source, records_left_);
    }
    if (hauls_.empty() && max_wait_ > Duration::zero()) return wait();
    lifetime_.renew();
    timer_.reset();
    pending_.arrived();
  }

  bool full() const { return records_left_ <= 0 || room_ == 0; }

  void wait() {
    if (timer_) return;
    const auto give_up = [this] {
      if (std::exchange(max_wait_, Duration::zero()) > Duration::zero() && timer_) advance();
    };
    timer_ = exchange_.session().shard().broker.loop().make_timer(give_up);
    timer_->arm(max_wait_);
    exchange_.when_stopping(give_up);
  }

  void take(SharePartition& source, std::int64_t records) {
    taking_ = true;
    source.take(records, [this, &source](const Result<std::vector<Delivery>>& taken) {
      const bool was_full = full();
      if (!taken) {
        fail(source, taken.error());
      } else if (keep_all(source, *taken) && !was_full) {
        if (!full()) {
          enlist(source);
        } else if (const std::int64_t rest = rest_of_batch(taken->back()); rest > 0) {
          return take(source, rest);
        }
      }
      taking_ = false;
      advance();
    });
  }

  std::int64_t rest_of_batch(const Delivery& last) const {
    return whole_batches_ ? last.entry->end_offset() - last.offsets.back().end : 0;
  }

  // Puts back what it cannot send, and then returns false.
  bool keep_all(SharePartition& source, const std::vector<Delivery>& deliveries) {
    bool keeping = true;
    for (const Delivery& delivery : deliveries) {
      if (!keeping) {
        source.put_back(delivery);
      } else if (source.exhausted(delivery)) {
        source.spend(delivery);
      } else {
        keeping = keep(source, delivery);
      }
    }
    return keeping;
  }

  bool keep(SharePartition& source, const Delivery& delivery) {
    const auto haul = hauls_.find(source.id());
    const bool has_batch = haul != hauls_.end() && haul->second.batches.contains(delivery.entry->first_offset);
    if (!has_batch && !add_batch(source, delivery)) return false;
    source.acquire(delivery, session_.lock_duration());
    session_.last_served() = source.id();
    const auto deliveries = static_cast<std::int16_t>(
        std::min<std::uint32_t>(delivery.redeliveries + 1, std::numeric_limits<std::int16_t>::max()));
    std::map<Offset, Acquired>& acquired = hauls_[source.id()].acquired;
    for (const OffsetRange& range : delivery.offsets) {
      acquired.insert_or_assign(acquired.end(), range.begin, Acquired{range.begin, range.end - 1, deliveries});
      records_left_ -= range.size();
    }
    return true;
  }

  bool add_batch(SharePartition& source, const Delivery& delivery) {
    if (full()) {
      source.put_back(delivery);
      return false;
    }
    Result<KafkaBytes> batch =
        to_kafka_batch(recast_for_kafka(exchange_.session().client().schemas(), source.topic(), delivery.entry));
    if (!batch) {
      // The attempt counts if the member hears of it, so that the delivery limit gets the group past the entry.
      hauls_.contains(source.id()) ? source.put_back(delivery) : source.spend(delivery);
      fail(source, batch.error());
      return false;
    }
    // The first batch is sent however large, so that a consumer always gets further.
    const std::size_t size = batch->head.size() + batch->tail.size();
    const bool fits = size <= room_ || hauls_.empty();
    room_ -= std::min(room_, size);
    if (!fits) {
      source.put_back(delivery);
      return false;
    }
    set_leader_epoch(*batch, kLeaderEpoch);
    hauls_[source.id()].batches.emplace(delivery.entry->first_offset, std::move(*batch));
    return true;
  }

  // Records already taken are sent instead; the next fetch meets the error again.
  void fail(const SharePartition& source, const Error& error) {
    max_wait_ = Duration::zero();
    if (hauls_.contains(source.id())) return;
    const Code topic_error = exchange_.session().find(source.id().topic).error;
    report_(source.id(), topic_error == Code::none ? share::refusal_for(error) : Refusal{topic_error});
  }

  void add_to_results(const PartitionId& id, Haul& haul) {
    ShareFetchResponse::Partition& out = results_[id];
    for (auto& [offset, batch] : haul.batches) {
      out.records.size += batch.head.size() + batch.tail.size();
      out.records.batches.push_back(std::move(batch));
    }
    for (const auto& [offset, range] : haul.acquired) {
      Acquired* last = out.acquired.empty() ? nullptr : &out.acquired.back();
      const bool continues = last != nullptr && last->last + 1 == range.first && last->deliveries == range.deliveries;
      if (continues && (range.first - last->first < batch_size_ || !haul.batches.contains(range.first))) {
        last->last = range.last;
      } else {
        out.acquired.push_back(range);
      }
    }
  }

  void respond() {
    for (auto& [id, haul] : hauls_) add_to_results(id, haul);
    share::group_by_topic(results_, response_.topics);
    response_.throttle_ms = to_throttle_ms(exchange_.session().client().throttling().reading);
    exchange_.respond(response_);
  }

  Exchange& exchange_;
  ShareSession& session_;
  std::int64_t records_left_;
  std::size_t room_;
  std::int32_t batch_size_;
  Duration max_wait_;
  bool whole_batches_;
  bool closing_;
  bool taking_ = false;
  // The member is new to some partition. It gets the records of only one, so that the first of
  // several who start together leaves work for the others.
  bool newcomer_ = false;

  std::deque<SharePartition*> due_;
  std::map<PartitionId, Haul> hauls_;
  std::map<PartitionId, ShareFetchResponse::Partition> results_;
  ShareFetchResponse response_;
  ShareSession::Report report_ = [this](const PartitionId& id, Refusal refusal) {
    ShareFetchResponse::Partition& result = results_[id];
    result.error = refusal.code;
    result.message = std::move(refusal.message);
  };
  ShareSession::Report report_acknowledgement_ = [this](const PartitionId& id, Refusal refusal) {
    ShareFetchResponse::Partition& result = results_[id];
    if (!refusal) return;
    result.acknowledge_error = refusal.code;
    result.acknowledge_message = std::move(refusal.message);
  };
  // Acknowledgements go to disk while records are taken.
  share::Countdown pending_{[this] { closing_ ? session_.close([this] { respond(); }) : respond(); }};
  std::unique_ptr<Timer> timer_;
  Lifetime lifetime_;
};

NullableString fault_of(const ShareFetchRequest& request) {
  using Mode = ShareFetchRequest::Mode;
  if (request.mode != Mode::whole_batches && request.mode != Mode::record_limit) return "the acquire mode is unknown";
  if (request.renews && (request.max_wait_ms | request.min_bytes | request.max_bytes | request.max_records) != 0) {
    return "a request that renews locks cannot also fetch";
  }
  if (request.session.epoch != ShareSessionRef::kOpen) return std::nullopt;
  for (const ShareTopic& topic : request.topics) {
    for (const ShareTopic::Partition& partition : topic.partitions) {
      if (!partition.acknowledgements.empty()) return "a request that opens a share session cannot acknowledge";
    }
  }
  return std::nullopt;
}

}  // namespace

void serve(Exchange& exchange, ShareFetchRequest& request) {
  share::Entered entered{nullptr, {Code::invalid_request, fault_of(request)}};
  if (!entered.refusal.message) entered = share::enter_session(exchange.session(), request.session);
  if (entered.session != nullptr) return exchange.keep<ShareFetch>(*entered.session, request).start(request);
  ShareFetchResponse response{entered.refusal.code, std::move(entered.refusal.message)};
  exchange.respond(response);
}

}  // namespace braid::kafka
