#include "mqtt/outbound.h"

#include <algorithm>

#include "braid/metrics.h"
#include "braid/text.h"

namespace braid::mqtt {
namespace {

using Stage = Flight::Stage;
using Content = Flight::Content;

// From this size on, a payload is sent from the entry's own memory.
constexpr std::size_t kLargePayloadBytes = std::size_t{16} << 10;
// No more messages join a save that holds back this much.
constexpr std::size_t kMaxHeldBytes = std::size_t{1} << 20;
// Credit counts records, which may be large. Past this, the core keeps further ones.
constexpr std::size_t kMaxWaitingBytes = std::size_t{8} << 20;
// Copies stay in the memory of the session's Home. Past this, delivery waits for answers.
constexpr std::size_t kMaxCopyBytes = std::size_t{16} << 20;

void write_identifiers(std::string& properties, const Match& match) {
  for (const std::uint32_t id : match.identifiers) PropertyWriter(properties).subscription_id(id);
}

}  // namespace

void Outbound::Acknowledgements::add(const PartitionId& source, Offset offset) {
  if (!runs_.empty() && runs_.back().second.end == offset && runs_.back().first == source) {
    ++runs_.back().second.end;
  } else {
    runs_.emplace_back(source, OffsetRange{offset, offset + 1});
  }
}

void Outbound::Acknowledgements::flush(Consumer& consumer) {
  for (const auto& [source, offsets] : std::exchange(runs_, {})) consumer.acknowledge(source, offsets);
}

Outbound::Outbound(const SessionContext& context, const Grants& grants)
    : context_(context),
      grants_(grants),
      window_(std::min<std::int64_t>(context.options.max_inflight, context.writer.limits().receive_maximum)) {
  if (context.persistent) flights_.begin_saving();
}

void Outbound::start() {
  if (!streams_.empty() || stopped_) return;
  streams_[kNoGroup].consumer = consume(kNoGroup, context_.name);
  if (resumption_) resume_flights();
}

void Outbound::join(GroupId group, const std::string& subscriber, const Grant& grant) {
  if (stopped_) return;
  if (grant.qos == Qos::exactly_once) flights_.begin_saving();
  Stream& stream = streams_[group];
  stream.grant = grant;
  if (stream.consumer && !std::exchange(stream.left, false)) return;
  stream.consumer = consume(group, subscriber);
  stream.credit = 0;
}

void Outbound::leave(GroupId group) {
  const auto found = streams_.find(group);
  if (found == streams_.end() || group == kNoGroup) return;
  Stream& stream = found->second;
  stream.left = true;
  stream.waiting = 0;
  stream.consumer->stop();
  for (std::size_t i = 0; i < waiting_.size(); ++i) {
    Waiting& waiting = waiting_[i];
    for (; waiting.group == group && waiting.next_range < waiting.delivery.offsets.size(); ++waiting.next_range) {
      stream.consumer->release(waiting.delivery.source(), waiting.delivery.offsets[waiting.next_range],
                               Release::uncounted);
    }
  }
}

std::unique_ptr<Consumer> Outbound::consume(GroupId group, const std::string& subscriber) {
  ConsumerOptions options;
  options.on_deliveries = [this, group](std::span<Delivery> deliveries) { on_deliveries(group, deliveries); };
  options.on_closed = [this](const Error& error) { context_.coordinator.fail_at("deliveries have ended", error); };
  return context_.client.consume_matches(subscriber, std::move(options));
}

void Outbound::replay(std::vector<Replay> replays) {
  if (stopped_) return;
  if (static_cast<std::int64_t>(replays_.size()) > context_.options.max_backlog) {
    return context_.coordinator.fail(
        Reason::quota_exceeded, "the client subscribes again with more than mqtt.max_backlog retained messages unread");
  }
  for (Replay& replay : replays) replays_.push(std::move(replay));
}

void Outbound::send_value(std::string_view topic, std::string_view payload, const Match& match, bool retain) {
  std::string properties;
  write_identifiers(properties, match);
  const Message message{.topic = topic, .payload = payload, .properties = properties, .retain = retain};
  if (stopped_ || !fits(message)) return;
  std::string& out = ordered_output();
  context_.writer.publish_head(out, message);
  out.append(payload);
}

void Outbound::on_deliveries(GroupId group, std::span<Delivery> deliveries) {
  Stream& stream = streams_.at(group);
  const bool resuming = resumption_ && group == kNoGroup;
  for (Delivery& delivery : deliveries) {
    for (const OffsetRange& range : delivery.offsets) stream.credit -= range.size();
    if (resuming) claim_expected(delivery);
    for (const OffsetRange& range : delivery.offsets) stream.waiting += range.size();
    if (delivery.offsets.empty()) continue;
    waiting_bytes_ += delivery.entry->batch.body.size();
    waiting_.push({std::move(delivery), group});
  }
  // With the credit spent on other partitions, the rest cannot come until something is sent.
  if (resuming && stream.credit <= 0) resumption_->gathering = false;
  context_.coordinator.proceed();
}

void Outbound::on_answer(const Acknowledgement& answer) {
  const bool received = answer.type == PacketType::pubrec && !is_failure(answer.reason);
  const std::optional<Sequence> sequence = flights_.find(answer.id);
  if (!sequence || *sequence >= sent_end_) {
    if (!received || context_.writer.version() != Version::v5) return;
    return context_.writer.acknowledge(ordered_output(), {PacketType::pubrel, answer.id, Reason::unknown_packet_id});
  }
  Flight& flight = flights_[*sequence];
  const PacketType first_answer = flight.qos == Qos::exactly_once ? PacketType::pubrec : PacketType::puback;
  if (flight.stage == Stage::published && answer.type == first_answer) {
    settle(*sequence, is_failure(answer.reason));
  } else if (flight.stage == Stage::released && received) {
    context_.writer.acknowledge(ordered_output(), {PacketType::pubrel, answer.id});
  } else if (flight.stage == Stage::released && answer.type != PacketType::puback) {
    flight.stage = Stage::finished;
    --unfinished_;
    flights_.touch(*sequence);
    needs_save_ = flights_.saved();
  }
}

// The message will not be sent again.
void Outbound::settle(Sequence sequence, bool refused) {
  Flight& flight = flights_[sequence];
  if (std::exchange(flight.missing, false)) {
    if (resumption_->ready.erase(sequence) == 0) --resumption_->missing;
    ++unfinished_;
  }
  const Content content = std::exchange(flight.content, Content::none);
  if (content == Content::record) {
    streams_.at(kNoGroup).unsaved.add(flight.source, flight.offset);
    flight.awaited_save = saves_begun_ + 1;
  } else if (content == Content::copy) {
    copy_changes_.push_back({state_key(StateKind::copy, sequence)});
    copy_bytes_ -= flight.copy_bytes;
  } else if (content == Content::borrowed) {
    Stream& stream = streams_.at(flight.group);
    stream.passed.add(flight.source, flight.offset);
    --stream.borrowed;
  }
  flights_.touch(sequence);
  needs_save_ = flights_.saved();

  if (flight.qos == Qos::exactly_once && !refused) {
    flight.stage = Stage::released;
    context_.writer.acknowledge(ordered_output(), {PacketType::pubrel, FlightWindow::packet_id(sequence)});
  } else {
    flight.stage = Stage::finished;
    --unfinished_;
  }
}

void Outbound::proceed() {
  if (streams_.empty()) return;
  forget_finished();
  if (resumption_ && !stopped_) resend_ready();
  send_waiting();
  for (auto next = streams_.begin(); next != streams_.end();) {
    auto& [group, stream] = *next;
    stream.passed.flush(*stream.consumer);
    if (!stopped_ && !stream.left) add_credit(group, stream);
    const bool done = stream.left && stream.borrowed == 0 && quiet();
    next = done ? streams_.erase(next) : std::next(next);
  }
  if (needs_sync_ && syncs_ == 0 && !sync_failed_) sync();
}

void Outbound::add_credit(GroupId group, Stream& stream) const {
  // A member takes no more than it can send, since the others may be free sooner.
  const bool sparing = group != kNoGroup && stream.grant.qos != Qos::at_most_once;
  const std::int64_t room =
      (sparing ? window_ : context_.options.max_inflight) - unfinished_ - stream.waiting - stream.credit;
  if (room <= 0) return;
  stream.credit += room;
  stream.consumer->add_credit(room);
}

void Outbound::stop() {
  if (std::exchange(stopped_, true)) return;
  for (auto& [group, stream] : streams_) {
    stream.passed.flush(*stream.consumer);
    stream.consumer->stop();
  }
}

void Outbound::send_waiting() {
  // Retained messages go first, so that the last value that the client sees is the newest.
  while (!replays_.empty() && can_send()) {
    send_replay(replays_.front());
    replays_.pop();
  }
  while (!waiting_.empty() && can_send()) {
    Waiting& waiting = waiting_.front();
    if (waiting.next_range < waiting.delivery.offsets.size()) send_delivery(waiting);
    if (waiting.next_range < waiting.delivery.offsets.size()) continue;
    waiting_bytes_ -= waiting.delivery.entry->batch.body.size();
    waiting_.pop();
  }
  context_.intake.hold(waiting_bytes_ > kMaxWaitingBytes && !(resumption_ && resumption_->gathering));
  if (!waiting_.empty()) return;
  records_.reset();
  std::string().swap(properties_);
}

bool Outbound::can_send() {
  if (stopped_ || paused_ || (resumption_ && resumption_->gathering)) return false;
  if (unfinished_ >= window_ || flights_.full()) return false;
  if (unsaved_packets_.size() >= kMaxHeldBytes || copy_bytes_ >= kMaxCopyBytes) return false;
  return client_keeps_up();
}

// If not, the work goes on once it has caught up.
bool Outbound::client_keeps_up() {
  if (!context_.transport.congested()) return true;
  if (!std::exchange(awaiting_drain_, true)) {
    context_.transport.when_drained(lifetime_.guard([this] {
      awaiting_drain_ = false;
      context_.coordinator.proceed();
    }));
  }
  return false;
}

void Outbound::send_delivery(Waiting& waiting) {
  Delivery& delivery = waiting.delivery;
  records_ = open(delivery.entry);
  if (!records_) return;
  Stream& stream = streams_.at(waiting.group);
  const PartitionId source = delivery.source();
  const bool foreign = is_foreign(*delivery.entry);
  const Timestamp now = context_.broker.loop().now();
  // Neighbouring records mostly share their subject.
  std::pair<std::string_view, bool> matched;
  Match match;
  while (waiting.next_range < delivery.offsets.size() && can_send()) {
    OffsetRange& range = delivery.offsets[waiting.next_range];
    const Offset offset = range.begin++;
    if (range.empty()) ++waiting.next_range;
    --stream.waiting;

    const Record* record = records_->at(offset);
    if (record == nullptr || has_expired(*record, now)) {
      if (record != nullptr) context_.broker.metrics().count_dropped(Drop::expired, 1);
      stream.passed.add(source, offset);
      continue;
    }
    const Stored stored{*record, context_.broker.subject_of(*delivery.topic, *record), delivery.partition, foreign};
    if (const std::pair wanted(stored.subject, is_local(stored)); wanted != matched) {
      matched = wanted;
      match.clear();
      if (!foreign || is_deliverable(stored.subject)) {
        waiting.group == kNoGroup ? grants_.match(stored.subject, wanted.second, match) : match.add(stream.grant);
      }
    }
    if (match.qos) {
      send_record(stored, match, {.offset = offset, .group = waiting.group, .source = source}, stream);
    } else {
      if (foreign && !is_deliverable(stored.subject)) context_.broker.metrics().count_dropped(Drop::undeliverable, 1);
      stream.passed.add(source, offset);
    }
  }
}

void Outbound::send_record(const Stored& stored, const Match& match, Flight flight, Stream& stream) {
  Message message = compose(stored, match);
  flight.content = content_for(message, flight.group);
  if (context_.writer.version() == Version::v5 || flight.content == Content::copy) {
    describe(stored, match, properties_);
    message.properties = properties_;
  }
  if (!fits(message)) return stream.passed.add(flight.source, flight.offset);

  flight.claims = flight.group == kNoGroup ? flight.content != Content::none : message.qos == Qos::exactly_once;
  if (flight.content == Content::borrowed) {
    ++stream.borrowed;
  } else if (!flight.claims) {
    stream.passed.add(flight.source, flight.offset);
  } else if (flight.content != Content::record) {
    stream.unsaved.add(flight.source, flight.offset);
    flight.awaited_save = saves_begun_ + 1;
  }
  launch(message, flight);
  write(message, records_);
}

Content Outbound::content_for(const Message& message, GroupId group) const {
  if (message.qos == Qos::at_most_once) return Content::none;
  if (group != kNoGroup && message.qos == Qos::at_least_once) return Content::borrowed;
  if (!context_.persistent) return Content::none;
  return group != kNoGroup || message.expires_at != 0 ? Content::copy : Content::record;
}

void Outbound::send_replay(const Replay& replay) {
  const Retained& retained = replay.message;
  const RecordsPtr records = open(retained.entry);
  if (!records || records->all().empty()) return;
  const Record& record = records->all().front();
  const Stored stored{record, context_.broker.subject_of(*retained.topic, record), retained.partition,
                      is_foreign(*retained.entry)};
  if (has_expired(record, context_.broker.loop().now()) || (replay.grant.no_local && is_local(stored))) return;
  if (stored.foreign && !is_deliverable(stored.subject)) return;
  const Match match(replay.grant);
  describe(stored, match, properties_);
  Message message = compose(stored, match);
  message.properties = properties_;
  message.retain = true;
  if (!fits(message)) return;
  launch(message, {.content = context_.persistent ? Content::copy : Content::none});
  write(message, records);
}

bool Outbound::is_local(const Stored& stored) const {
  return grants_.any_no_local() && !stored.foreign && publisher_of(stored.record) == context_.client_id;
}

// All but the properties.
Message Outbound::compose(const Stored& stored, const Match& match) {
  const Record& record = stored.record;
  return {.topic = stored.subject,
          .payload = record.value.value_or(""),
          .expires_at = stored.foreign ? record.expires_at : stated_expiry(record),
          .qos = std::min(match.qos.value_or(Qos::at_most_once), record.assurance),
          .retain = record.retain && match.retain_as_published};
}

void Outbound::describe(const Stored& stored, const Match& match, std::string& properties) {
  properties.clear();
  if (stored.foreign) {
    write_foreign_properties(properties, stored.record, stored.partition);
  } else {
    write_own_properties(properties, stored.record, match.positions ? std::optional(stored.partition) : std::nullopt);
  }
  write_identifiers(properties, match);
}

bool Outbound::fits(const Message& message) {
  if (context_.writer.fits(message)) return true;
  ++context_.counters.oversized;
  context_.broker.metrics().count_dropped(Drop::undeliverable, 1);
  return false;
}

void Outbound::launch(Message& message, Flight flight) {
  if (message.qos == Qos::at_most_once) return;
  if (flight.content == Content::copy) {
    copy_changes_.push_back({state_key(StateKind::copy, flights_.end()), encode_copy(message)});
    flight.copy_bytes = static_cast<std::uint32_t>(copy_changes_.back().value.size());
    copy_bytes_ += flight.copy_bytes;
  }
  flight.qos = message.qos;
  message.id = FlightWindow::packet_id(flights_.push(flight));
  ++unfinished_;
  needs_save_ = flights_.saved();
  if (!flights_.saved()) sent_end_ = flights_.end();
}

void Outbound::write(const Message& message, const RecordsPtr& owner) {
  std::string& out = ordered_output();
  context_.writer.publish_head(out, message);
  if (message.payload.size() >= kLargePayloadBytes && &out != &unsaved_packets_) {
    context_.transport.send(SharedBytes(owner, message.payload));
  } else {
    out.append(message.payload);
  }
}

// Where a packet goes that must follow all that has been decided so far.
std::string& Outbound::ordered_output() {
  return needs_save_ || saves_begun_ > saves_ended_ ? unsaved_packets_ : context_.transport.output();
}

RecordsPtr Outbound::open(const EntryPtr& entry) {
  Result<RecordsPtr> records = decode(entry);
  if (records) return std::move(*records);
  context_.coordinator.fail_at(concat("cannot read the record at offset ", entry->first_offset), records.error());
  return nullptr;
}

void Outbound::forget_finished() {
  while (!flights_.empty()) {
    const Flight& oldest = flights_[flights_.first()];
    if (oldest.stage != Stage::finished || oldest.awaited_save > saves_synced_) return;
    if (rejoining_ && oldest.group != kNoGroup) return;
    flights_.pop();
  }
}

void Outbound::begin_save(std::vector<StateItem>& changes) {
  ++saves_begun_;
  needs_save_ = false;
  flights_.collect_changes(changes);
  for (StateItem& change : std::exchange(copy_changes_, {})) changes.push_back(std::move(change));
  for (auto& [group, stream] : streams_) stream.saving = std::exchange(stream.unsaved, {});
  saving_packets_ = std::exchange(unsaved_packets_, {});
  saving_end_ = flights_.end();
}

void Outbound::end_save() {
  ++saves_ended_;
  for (auto& [group, stream] : streams_) {
    if (stream.saving.empty()) continue;
    stream.saving.flush(*stream.consumer);
    needs_sync_ = stream.needs_sync = true;
  }
  sent_end_ = std::max(sent_end_, saving_end_);
  send_held(saving_packets_);
  if (!needs_save_) send_held(unsaved_packets_);
}

// With one output() for each packet, which makes each a WebSocket message of its own.
void Outbound::send_held(std::string& held) {
  if (held.empty()) return;
  const SharedBytes packets(std::exchange(held, {}));
  for (std::string_view rest = packets.view(); !rest.empty() && !stopped_;) {
    ByteReader reader(rest.substr(1));
    reader.sized();
    const std::string_view packet = rest.substr(0, rest.size() - reader.rest().size());
    rest = reader.rest();
    std::string& out = context_.transport.output();
    if (packet.size() < kLargePayloadBytes) {
      out.append(packet);
    } else {
      context_.transport.send(packets.slice(packet));
    }
  }
}

void Outbound::sync() {
  needs_sync_ = false;
  for (auto& [group, stream] : streams_) {
    if (!std::exchange(stream.needs_sync, false)) continue;
    ++syncs_;
    stream.consumer->sync([this, saves = saves_ended_](const Status& outcome) { on_synced(saves, outcome); });
  }
}

void Outbound::on_synced(std::uint64_t saves, const Status& outcome) {
  --syncs_;
  if (!outcome) {
    // A later sync would vouch for acknowledgements that may be lost. The next connection repeats them.
    sync_failed_ = true;
    context_.coordinator.fail_at("cannot store acknowledgements", outcome.error());
  }
  if (syncs_ == 0 && !sync_failed_) saves_synced_ = saves;
  context_.coordinator.proceed();
}

}  // namespace braid::mqtt
