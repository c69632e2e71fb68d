#include "amqp/forwarding/forwarder.h"

#include <algorithm>
#include <utility>

#include "amqp/forwarding/dead_letters.h"
#include "amqp/message.h"
#include "amqp/wire.h"
#include "braid/logging.h"

namespace braid::amqp {
namespace {

constexpr std::int64_t kMostHeldRecords = 2048;
// For the records that wait, and again for the copies under way.
constexpr std::size_t kMostBytes = std::size_t{16} << 20;
// Credit counts records, so it is given in steps of about this size, going by the records that came last.
constexpr std::int64_t kStepBytes = std::int64_t{4} << 20;
constexpr std::int64_t kFirstStep = 16;
constexpr std::int64_t kLargestStep = 512;
constexpr Duration kFirstRetryDelay{200};
constexpr Duration kLongestRetryDelay{5000};

// The same for each attempt to copy one record to one target. Tokens are stored: never change this.
Token token_for(const PartitionId& source, Offset offset, std::int64_t target) {
  std::uint64_t slot = 0xcbf29ce484222325;
  const auto mix = [&slot](std::uint64_t value) {
    slot = (slot ^ value) * 0x9e3779b97f4a7c15;
    slot ^= slot >> 32;
  };
  for (const std::uint8_t byte : source.topic) mix(byte);
  mix(source.index);
  mix(target);
  mix(offset);
  return {slot, static_cast<std::uint64_t>(offset) + 1};
}

}  // namespace

Forwarder::Forwarder(Broker& broker, Options options)
    : options_(std::move(options)),
      broker_(broker),
      loop_(broker.loop()),
      caller_(broker, options_.identity, nullptr),
      paused_(options_.starts_paused),
      credit_step_(kFirstStep),
      retry_delay_(kFirstRetryDelay),
      restart_(loop_.make_timer([this] { start(); })) {
  open_publisher();
}

Caller& Forwarder::keeper() {
  if (!keeper_) keeper_.emplace(broker_, internal_identity(options_.identity.space), nullptr);
  return *keeper_;
}

void Forwarder::open_publisher() {
  publisher_ = caller_.client().publisher(
      {.on_settled = [this](Ticket /*first*/, Ticket last, const Status& outcome) { on_settled(last, outcome); },
       .producer = options_.producer,
       .respects_limits = true});
}

void Forwarder::start() {
  // Failover, so that nothing comes until the forwarder that a move ended has let go of its older records.
  subscribe({.sharing = Sharing::failover,
             .on_deliveries = [this](std::span<Delivery> deliveries) { on_deliveries(deliveries); },
             .on_closed = [this](const Error& error) { start_over(error); }},
            attempt_.guard([this](Result<std::unique_ptr<Consumer>> consumer) {
              if (!consumer) return start_over(consumer.error());
              consumer_ = std::move(*consumer);
              grant_credit();
            }));
}

void Forwarder::resume() {
  paused_ = false;
  advance();
}

void Forwarder::start_over(const Error& error) {
  if (error.code != Errc::moved && error.code != Errc::not_found) warn("starts over", error.message);
  attempt_.renew();
  consumer_.reset();
  open_publisher();
  waiting_.clear();
  flying_.clear();
  kept_.clear();
  detours_.clear();
  decoded_.reset();
  issued_ = settled_ = 0;
  credit_ = held_records_ = 0;
  waiting_bytes_ = flying_bytes_ = detour_bytes_ = 0;
  restart_->arm(retry_delay_);
  retry_delay_ = std::min(retry_delay_ * 2, kLongestRetryDelay);
  on_failed(error);
}

void Forwarder::inject(const TopicId& name, EntryPtr entry, Reply reply) {
  const std::size_t bytes = sizeof(Job) + entry->batch.body.size();
  const OffsetRange offsets = entry->offsets();
  waiting_bytes_ += bytes;
  waiting_.push_back(
      {{.entry = std::move(entry), .offsets = {offsets}}, {name}, std::move(reply), bytes, 0, ++last_serial_});
  advance();
}

void Forwarder::on_deliveries(std::span<Delivery> deliveries) {
  std::int64_t records = 0;
  std::int64_t bytes = 1;
  if (options_.saves_first) ++received_;
  for (Delivery& delivery : deliveries) {
    const PartitionId source = delivery.source();
    const bool shares_entry = !waiting_.empty() && waiting_.back().delivery.entry == delivery.entry;
    const std::size_t entry_bytes = shares_entry ? 0 : delivery.entry->batch.body.size();
    for (const OffsetRange& range : delivery.offsets) records += range.size();
    bytes += static_cast<std::int64_t>(entry_bytes);
    waiting_bytes_ += entry_bytes;
    waiting_.push_back({std::move(delivery), source, {}, entry_bytes, received_, ++last_serial_});
    // A sync covers only the partitions in which something was settled.
    if (options_.saves_first) consumer_->acknowledge(source, {});
  }
  credit_ -= records;
  held_records_ += records;
  credit_step_ = std::clamp<std::int64_t>(kStepBytes * records / bytes, 1, kLargestStep);
  if (options_.saves_first) {
    consumer_->sync([this, number = received_](Status status) {
      if (!status) return start_over(status.error());
      saved_ = std::max(saved_, number);
      advance();
    });
  }
  advance();
}

void Forwarder::advance() {
  while (!waiting_.empty() && waiting_.front().number <= saved_ && copy_job(waiting_.front())) {
    Job& job = flying_.emplace_back(std::move(waiting_.front()));
    waiting_.pop_front();
    waiting_bytes_ -= job.bytes;
    job.delivery.entry.reset();
    job.last_ticket = issued_;
  }
  if (waiting_.empty()) decoded_.reset();
  land_jobs();
}

// False if it has to go on later.
bool Forwarder::copy_job(Job& job) {
  Result<RecordsPtr> records = decode(job.delivery.entry);
  if (!records) {
    warn("skips an entry", records.error().message);
    for (const OffsetRange& range : job.delivery.offsets) count_dropped(Drop::undeliverable, range.size());
    return true;
  }
  decoded_ = std::move(*records);
  for (const OffsetRange& range : job.delivery.offsets) {
    for (job.next = std::max(job.next, range.begin); job.next < range.end; ++job.next) {
      if (paused_ || flying_bytes_ >= kMostBytes) return false;
      try {
        if (const Record* record = decoded_->at(job.next)) forward(*record, job.delivery);
      } catch (const Refusal& refusal) {
        warn("skips a message", refusal.what());
        count_dropped(Drop::undeliverable);
      }
      if (paused_) return false;
    }
  }
  return true;
}

void Forwarder::copy(const Record& record, const TopicPtr& topic, std::int64_t target, bool bridged) {
  Job& job = waiting_.front();
  job.tokens.push_back(token_for(job.source, job.next, target));
  issued_ = bridged ? publisher_->publish_copy(topic, record, job.tokens.back())
                    : publisher_->publish(topic, record, job.tokens.back());
  flying_bytes_ += sizeof(Token) + size_of(record);
}

void Forwarder::copy(const Record& record, const Queue& queue, bool bridged) {
  const Result<TopicPtr> topic = caller_.client().find_topic(queue.topic);
  if (!topic) {
    if (!topic.is(Errc::not_found)) warn("cannot copy a message", topic.error().message);
    return count_dropped(topic.is(Errc::not_found) ? Drop::unroutable : drop_for(topic.error()));
  }
  if (queue.type == QueueType::stream) {
    Record lasting = record;
    lasting.expires_at = 0;
    return copy(lasting, *topic, queue.id, bridged);
  }
  copy(record, *topic, queue.id, bridged);
  if (queue.settings.overflow != QueueOverflow::reject_publish_dlx || !queue.settings.dead_letter_exchange) return;
  BatchBuilder builder;
  builder.add(record);
  kept_.push_back({issued_, queue, builder.finish(), waiting_.front().tokens.back(), waiting_.front().serial});
}

void Forwarder::on_settled(Ticket last, const Status& outcome) {
  const bool full = outcome.is(Errc::limit_reached);
  if (outcome.is(Errc::denied) || outcome.is(Errc::too_large) || outcome.is(Errc::invalid_argument)) {
    warn("cannot copy a message", outcome.error().message);
  } else if (!outcome && (!full || insists()) && !outcome.is(Errc::not_found)) {
    return start_over(outcome.error());
  }
  auto lost = static_cast<std::int64_t>(last - settled_);
  for (; !kept_.empty() && kept_.front().ticket <= last; kept_.pop_front()) {
    if (!full) continue;
    begin_detour(kept_.front());
    --lost;
  }
  if (!outcome) count_dropped(drop_for(outcome.error()), lost);
  settled_ = last;
  if (settled_ == issued_) flying_bytes_ = 0;
  advance();
}

void Forwarder::begin_detour(const KeptCopy& refused) {
  const std::size_t bytes = refused.record.body.size();
  ++detours_[refused.job].letters;
  detour_bytes_ += bytes;
  auto on_stored = [this, serial = refused.job, bytes](const Status& stored) {
    if (!stored && !stored.is(Errc::denied)) return start_over(stored.error());
    detour_bytes_ -= bytes;
    if (Detour& detour = detours_.at(serial); --detour.letters == 0) {
      if (detour.job) flying_.push_front(std::move(*detour.job));
      detours_.erase(serial);
    }
    land_jobs();
  };
  dead_letter_refused(caller_, refused.queue, refused.record, refused.token, attempt_.guard(std::move(on_stored)));
}

void Forwarder::land_jobs() {
  std::vector<Token> tokens;
  std::int64_t records = 0;
  for (; !flying_.empty() && flying_.front().last_ticket <= settled_; flying_.pop_front()) {
    Job& job = flying_.front();
    if (const auto detour = detours_.find(job.serial); detour != detours_.end()) {
      detour->second.job = std::move(job);
      continue;
    }
    if (job.reply) {
      job.reply(std::string());
      for (const Token& token : job.tokens) publisher_->spend(token);
      continue;
    }
    for (const OffsetRange& range : job.delivery.offsets) {
      consumer_->acknowledge(job.source, range);
      records += range.size();
    }
    tokens.insert(tokens.end(), job.tokens.begin(), job.tokens.end());
  }
  held_records_ -= records;
  grant_credit();
  if (!tokens.empty()) {
    consumer_->sync([this, tokens = std::move(tokens)](Status status) {
      if (!status) return start_over(status.error());
      retry_delay_ = kFirstRetryDelay;
      for (const Token& token : tokens) publisher_->spend(token);
    });
  }
  if (records > 0) on_forwarded(records);
}

void Forwarder::grant_credit() {
  if (!consumer_ || paused_ || waiting_bytes_ + detour_bytes_ >= kMostBytes) return;
  const std::int64_t more = std::min(credit_step_, kMostHeldRecords - held_records_) - credit_;
  if (more <= 0) return;
  credit_ += more;
  consumer_->add_credit(more);
}

void Forwarder::warn(std::string_view what, std::string_view why) const {
  write_log(LogLevel::warning,
            concat("amqp: ", options_.description, " in ", options_.identity.space, ' ', what, ": ", why));
}

}  // namespace braid::amqp
