#include "broker/client_core.h"

#include <algorithm>
#include <array>

#include "braid/audit.h"
#include "braid/text.h"
#include "broker/gatekeeper.h"
#include "broker/presence.h"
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
      transport_(transport),
      counts_(shard.meters->of(use_.handler)) {
  if (transport_ == nullptr) return;
  transport_->trust();
  presence_ = std::make_unique<Presence>(*this);
}

ClientCore::~ClientCore() = default;

std::string ClientCore::peer_address() const {
  return transport_ == nullptr ? std::string() : concat(transport_->peer().host, ':', transport_->peer().port);
}

void ClientCore::close() {
  if (has_node()) flush();
  closed_ = true;
  if (std::exchange(paused_, false)) transport_->resume_reading();
  if (std::exchange(pauses_, 0) > 0) transport_->resume_reading();
  presence_.reset();
  transport_ = nullptr;
}

bool ClientCore::allows(Action action, const Resource& resource) const {
  return shard_.gatekeeper->authorizer().allows(identity_, action, resource);
}

bool ClientCore::allows(Action action, const TopicName& topic) const {
  if (!use_.reaches(topic)) return false;
  // A handler may name a private topic after the user for whom it made it.
  return allows(action, Resource{"topic", topic.space, topic.local}) ||
         (!topic.private_to.empty() && shard_.commons.authorizer == nullptr &&
          allows(action, Resource{"personal", topic.space, topic.local}));
}

Status ClientCore::authorize(Action action, const Resource& resource) const {
  return allows(action, resource) ? Status() : refusal(action, resource);
}

Error ClientCore::refusal(Action action, const Resource& resource) const {
  ++counts_.denials;
  constexpr std::array kVerbs{"describe", "produce to", "consume from", "create", "administer"};
  std::string what = resource.kind == kWholeBroker.kind ? "the broker" : std::string(resource.kind);
  if (!resource.name.empty()) what += concat(' ', quote(resource.name));
  if (!resource.space.empty()) what += concat(resource.kind == "namespace" ? " " : " in ", quote(resource.space));
  return Error{Errc::denied, concat("user ", quote(identity_.user), " may not ",
                                    kVerbs.at(static_cast<std::size_t>(action)), ' ', what)};
}

Status ClientCore::authorize(Action action, const TopicName& topic) const {
  if (!use_.reaches(topic)) return no_such_topic(topic);
  if (!allows(action, topic)) return refusal(action, {"topic", topic.space, topic.local});
  if (!presence_ || (action != Action::produce && action != Action::consume)) return {};
  return presence_->take_seat(topic.space);
}

Status ClientCore::authorize_quota_change() const {
  if (allows(Action::admin, kWholeBroker)) return {};
  ++counts_.denials;
  return Error{Errc::denied, concat("user ", quote(identity_.user), " may not change quotas, which takes a superuser")};
}

bool ClientCore::restricts_subjects() const { return shard_.gatekeeper->authorizer().restricts_subjects(identity_); }

Status ClientCore::authorize_subject(const Topic& topic, const Record& record) const {
  const std::string_view subject = shard_.commons.subjects->subject_of(topic, record);
  return authorize(Action::produce, Resource{"subject", topic.name.space, subject, topic.name.local});
}

Callback<void(const Status&)> ClientCore::audit_line(std::string action, std::string space, std::string name,
                                                     std::string detail) const {
  class Line {
   public:
    explicit Line(AuditEvent event) : event_(std::make_unique<AuditEvent>(std::move(event))) {}
    Line(Line&&) noexcept = default;
    ~Line() { (*this)(Error{Errc::outcome_unknown, "the client left before the answer"}); }

    void operator()(const Status& outcome) {
      if (event_) write_audit(*std::exchange(event_, nullptr), outcome);
    }

   private:
    std::unique_ptr<AuditEvent> event_;
  };
  return Line({use_.handler, identity_, std::move(action), std::move(space), std::move(name), std::move(detail)});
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
  if (uses_under_way_.empty() && held_back_.empty()) return send();
  held_back_.push_back(std::move(send));
}

void ClientCore::open_gate() {
  while (uses_under_way_.empty() && !held_back_.empty() && held_back_.front()) {
    const Task send = std::move(held_back_.front());
    held_back_.pop_front();
    send();
  }
}

Task ClientCore::hold_requests() {
  return [self = shared_from_this(), hold = held_back_.emplace(held_back_.end())] {
    self->held_back_.erase(hold);
    self->open_gate();
  };
}

Task ClientCore::pause_reading() {
  if (transport_ != nullptr && pauses_++ == 0) transport_->pause_reading();
  return [self = shared_from_this()] {
    if (self->transport_ != nullptr && --self->pauses_ == 0) self->transport_->resume_reading();
  };
}

void ClientCore::count_in(Traffic::Amount amount) {
  counts_.records_in += amount.records;
  counts_.bytes_in += amount.bytes;
  if (presence_) presence_->records_in += amount.records;
}

void ClientCore::count_out(Traffic::Amount amount) {
  counts_.records_out += amount.records;
  counts_.bytes_out += amount.bytes;
  if (presence_) presence_->records_out += amount.records;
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
