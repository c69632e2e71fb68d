#include "broker/client_core.h"

#include <algorithm>
#include <array>

#include "braid/text.h"
#include "broker/subject_mapping.h"
#include "broker/topic_directory.h"

namespace braid::broker {
namespace {

constexpr std::size_t kPauseAboveBytes = std::size_t{8} << 20;
constexpr std::size_t kResumeBelowBytes = kPauseAboveBytes / 2;
// What a request costs besides its payload, so that empty ones are bounded too.
constexpr std::size_t kRequestOverhead = 512;

}  // namespace

ClientCore::ClientCore(Shard& shard, Use use, Identity identity, Transport* transport)
    : shard_(shard),
      path_(shard.return_path),
      use_(std::move(use)),
      identity_(std::move(identity)),
      transport_(transport) {}

std::string ClientCore::peer_address() const {
  return transport_ == nullptr ? std::string() : concat(transport_->peer().host, ':', transport_->peer().port);
}

void ClientCore::close() {
  if (has_node()) flush();
  closed_ = true;
  if (std::exchange(paused_, false)) transport_->resume_reading();
  transport_ = nullptr;
}

Status ClientCore::authorize(Action action, const Resource& resource) const {
  const Authorizer* authorizer = shard_.commons.authorizer;
  if (authorizer->allows(identity_, action, resource)) return {};
  constexpr std::array kVerbs{"describe", "produce to", "consume from", "create", "administer"};
  return Error{Errc::denied,
               concat("user ", quote(identity_.user), " may not ", kVerbs.at(static_cast<std::size_t>(action)), ' ',
                      resource.kind, ' ', quote(resource.name), " in ", quote(resource.space))};
}

Status ClientCore::authorize(Action action, const TopicName& topic) const {
  const bool foreign = !topic.private_to.empty() && topic.private_to != use_.handler;
  if (foreign && !use_.administers) return no_such_topic(topic);
  return authorize(action, Resource{"topic", topic.space, topic.local});
}

bool ClientCore::restricts_subjects() const { return shard_.commons.authorizer->restricts_subjects(identity_); }

Status ClientCore::authorize_subject(const Topic& topic, const Record& record) const {
  const std::string_view subject = shard_.commons.subjects->subject_of(topic, record);
  if (record.subject.empty() && subject == topic.name.local) return {};
  return authorize(Action::produce, Resource{"subject", topic.name.space, subject});
}

void ClientCore::record_use(const TopicId& topic, bool writes_subjects) {
  const TopicPtr known = shard_.topics->find(topic);
  if (!known || (use_.recorded_in(*known) && (known->has_subjects || !writes_subjects))) return;
  const std::pair wanted(topic, writes_subjects);
  if (!uses_under_way_.empty() && uses_under_way_.back() == wanted) return;
  uses_under_way_.push_back(wanted);

  // If this fails, the topic is gone or storage is; what was held back finds that out by itself.
  auto on_recorded = [self = shared_from_this(), wanted](const Result<TopicPtr>&) {
    self->uses_under_way_.erase(std::find(self->uses_under_way_.begin(), self->uses_under_way_.end(), wanted));
    self->open_gate();
  };
  Use use = use_;
  use.writes_subjects = writes_subjects;
  shard_.post_to(
      0, [known, use = std::move(use), done = shard_.reply<TopicPtr>(Errc::outcome_unknown, std::move(on_recorded))](
             Shard& first) mutable { first.commons.registrar->record_use(known, std::move(use), std::move(done)); });
}

void ClientCore::in_order(Task send) {
  if (uses_under_way_.empty()) return send();
  held_back_.push_back(std::move(send));
}

void ClientCore::open_gate() {
  if (!uses_under_way_.empty()) return;
  for (const Task& send : std::exchange(held_back_, {})) send();
}

void ClientCore::send_to_slot(Slot slot, ShardTask task) {
  in_order([this, slot, task = std::move(task)]() mutable { shard_.router.to_slot(slot, std::move(task)); });
}

void ClientCore::send(const PartitionId& partition, PartitionTask task) {
  send_to_slot(partition_slot(partition), [partition, task = std::move(task)](Shard& owner) mutable {
    owner.partitions->with(partition, std::move(task));
  });
}

void ClientCore::send_to_shard(std::size_t shard, ShardTask task) {
  in_order([this, shard, task = std::move(task)]() mutable { shard_.router.to_shard(shard, std::move(task)); });
}

void ClientCore::send_to_registrar(Callback<void(Registrar&)> task) {
  send_to_shard(0, [task = std::move(task)](Shard& first) { task(*first.commons.registrar); });
}

void ClientCore::flush_later(Task flush) {
  if (flushes_.empty()) shard_.loop.post([self = shared_from_this()] { self->flush(); });
  flushes_.push_back(std::move(flush));
}

void ClientCore::flush() {
  for (const Task& flush : std::exchange(flushes_, {})) flush();
}

void ClientCore::charge(std::size_t bytes) {
  charged_ += bytes + kRequestOverhead;
  if (transport_ != nullptr && charged_ > kPauseAboveBytes && !std::exchange(paused_, true))
    transport_->pause_reading();
}

void ClientCore::discharge(std::size_t bytes) {
  charged_ -= bytes + kRequestOverhead;
  if (charged_ < kResumeBelowBytes && std::exchange(paused_, false)) transport_->resume_reading();
}

}  // namespace braid::broker
