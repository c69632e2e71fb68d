#include "native/producer_session.h"

#include <algorithm>
#include <cstring>

#include "braid/formats.h"
#include "braid/pulsar_format.h"
#include "braid/text.h"

namespace braid::native {
namespace {

constexpr std::size_t kMaxNameBytes = 512;

std::optional<Refusal> check_features(const Fields& command) {
  using F = field::Producer;
  if (has_schema(command, F::kSchema)) return schema_refusal();
  if (command.number(F::kAccessMode, F::kShared) != F::kShared) return refusal_for(unsupported("exclusive producers"));
  if (command.flag(F::kTransactional, false)) return refusal_for(unsupported("transactions"));
  if (command.text_or_empty(F::kName).size() > kMaxNameBytes) {
    return refusal_for({Errc::too_large, concat("a producer's name may have at most ", kMaxNameBytes, " bytes")});
  }
  return std::nullopt;
}

SharedBytes copy_of(std::string_view bytes) {
  std::shared_ptr<char[]> copy = std::make_shared_for_overwrite<char[]>(bytes.size());
  std::memcpy(copy.get(), bytes.data(), bytes.size());
  const std::string_view view(copy.get(), bytes.size());
  return {std::move(copy), view};
}

// Sending the same message again would fail the same way.
bool is_lasting(const Error& error) {
  return error.code == Errc::invalid_argument || error.code == Errc::too_large || error.code == Errc::unsupported ||
         error.code == Errc::denied;
}

}  // namespace

ProducerSession::ProducerSession(Link& link, std::uint64_t id, Task on_ended)
    : link_(link), id_(id), on_ended_(std::move(on_ended)) {}

void ProducerSession::open(const Fields& command) {
  using F = field::Producer;
  const std::uint64_t request = command.number(F::kRequest);
  if (state_ == State::open) return confirm(request);
  if (state_ != State::fresh) {
    return link_.replies.error(request, Error{Errc::unavailable, concat("producer ", id_, " is opening or closing")});
  }
  state_ = State::opening;
  open_request_ = request;
  if (const auto refusal = check_features(command)) return fail_to_open(*refusal);

  name_ = command.text_or_empty(F::kName);
  const bool named_by_user = !name_.empty() && command.flag(F::kNamedByUser, true);
  if (name_.empty()) name_ = concat("braid-", link_.broker.unique_id());
  initial_subscription_ = command.text_or_empty(F::kInitialSubscription);
  open_partition(link_, command.text(F::kTopic), true,
                 lifetime_.guard([this, named_by_user](Result<TopicPartition> partition) {
                   if (!partition) return fail_to_open(refusal_for(partition.error()));
                   attach(*partition, named_by_user);
                 }));
}

void ProducerSession::attach(const TopicPartition& partition, bool named_by_user) {
  Result<std::unique_ptr<Producer>> producer = link_.client->producer(partition.topic, partition.index);
  if (!producer) return fail_to_open(refusal_for(producer.error()));
  producer_ = std::move(*producer);
  partition_ = partition;
  if (!named_by_user) return create_initial_subscription();

  claim_ = std::make_unique<NameClaim>(link_.broker, *link_.client, partition.id(), name_);
  claim_->acquire(lifetime_.guard([this](Status claimed) {
    if (claimed) return create_initial_subscription();
    if (!claimed.is(Errc::busy)) return fail_to_open(refusal_for(claimed.error()));
    fail_to_open({ServerError::producer_busy, concat("a producer named ", quote(name_), " is already connected to ",
                                                     quote(partition_.topic->name.full()))});
  }));
}

void ProducerSession::create_initial_subscription() {
  if (initial_subscription_.empty()) return confirm(open_request_);
  link_.client->create_subscription({partition_.topic, partition_.index, initial_subscription_}, {.start = kEarliest},
                                    lifetime_.guard([this](Status created) {
                                      if (!created) return fail_to_open(refusal_for(created.error()));
                                      confirm(open_request_);
                                    }));
}

void ProducerSession::confirm(std::uint64_t request) {
  auto answer = [this, request](Result<std::int64_t> last_sequence) {
    if (state_ == State::opening && !last_sequence) return fail_to_open(refusal_for(last_sequence.error()));
    if (!last_sequence) return link_.replies.error(request, last_sequence.error());
    if (state_ == State::opening) state_ = State::open;
    link_.replies.producer_success(request, name_, *last_sequence);
  };
  if (!link_.options.deduplication) return answer(std::int64_t{-1});
  producer_->last_sequence(name_, lifetime_.guard(answer));
}

void ProducerSession::fail_to_open(const Refusal& refusal) {
  link_.replies.error(open_request_, refusal);
  end();
}

Result<Batch> ProducerSession::accept(const Fields& command, std::string_view message) const {
  using F = field::Metadata;
  if (command.flag(field::Send::kIsChunk, false)) return unsupported("chunked messages");
  Result<Batch> batch = accept_pulsar_message(copy_of(message));
  if (!batch) return batch;
  const Fields metadata(metadata_of(batch->body.view()));
  if (metadata.number(F::kChunks, 1) > 1) return unsupported("chunked messages");
  if (metadata.has_number(F::kTransaction)) return unsupported("transactions");
  if (metadata.has_number(F::kMarker)) return unsupported("replication markers");
  if (metadata.has_number(F::kDeliverAt) &&
      static_cast<Timestamp>(metadata.number(F::kDeliverAt)) > link_.broker.loop().now()) {
    return unsupported("delayed delivery");
  }
  return batch;
}

void ProducerSession::send(const Fields& command, std::string_view message) {
  if (state_ != State::open) return;
  const std::uint64_t sequence = command.number(field::Send::kSequence);
  const std::uint64_t highest_sequence = command.number(field::Send::kHighestSequence, 0);
  Result<Batch> batch = accept(command, message);
  if (!batch) {
    // A client may resend what was damaged on the way. Storing later messages first would make that a repeat.
    if (batch.is(Errc::corrupt) && link_.options.deduplication) state_ = State::closing;
    pending_.push_back({sequence, highest_sequence, std::make_unique<Error>(batch.error())});
    return answer_rejections();
  }

  Mark mark;
  if (link_.options.deduplication) {
    mark.kind = Mark::Kind::rising;
    mark.producer = name_;
    mark.first_sequence = static_cast<std::int64_t>(sequence);
    mark.last_sequence = std::max(mark.first_sequence, static_cast<std::int64_t>(highest_sequence));
  }
  pending_.push_back({sequence, highest_sequence});
  producer_->append(std::move(*batch), std::move(mark), [this](Result<Appended> appended) { on_appended(appended); });
}

void ProducerSession::on_appended(const Result<Appended>& appended) {
  const Pending& sent = pending_.front();
  if (appended) {
    link_.replies.send_receipt(id_, sent.sequence, sent.highest_sequence, appended->id);
  } else if (is_lasting(appended.error())) {
    refuse(sent.sequence, appended.error());
  } else {
    // No later receipt may overtake this message. The client opens the producer again and resends them all.
    if (!appended.is(Errc::not_found)) link_.replies.send_error(id_, sent.sequence, refusal_for(appended.error()));
    state_ = State::closing;
    pending_.clear();
    return finish_closing();
  }
  pending_.pop_front();
  answer_rejections();
}

void ProducerSession::answer_rejections() {
  for (; !pending_.empty() && pending_.front().rejection; pending_.pop_front()) {
    refuse(pending_.front().sequence, *pending_.front().rejection);
  }
  if (state_ == State::closing && pending_.empty()) finish_closing();
}

void ProducerSession::refuse(std::uint64_t sequence, const Error& error) {
  // Each client fails a single message on one code only, and on any other resends it until it times out.
  const bool as_checksum = error.code == Errc::corrupt || link_.traits.is_cpp;
  link_.replies.send_error(id_, sequence,
                           {as_checksum ? ServerError::checksum : ServerError::not_allowed, error.message});
}

void ProducerSession::close(std::uint64_t request) {
  close_requests_.push_back(request);
  if (state_ == State::closing) return;
  if (state_ == State::opening) {
    lifetime_.renew();
    link_.replies.error(open_request_, Error{Errc::invalid_argument, "the producer was closed before it had opened"});
  }
  state_ = State::closing;
  if (pending_.empty()) finish_closing();
}

void ProducerSession::finish_closing() {
  producer_.reset();
  auto announce = [this](const Status& /*released*/) {
    if (close_requests_.empty()) link_.replies.close_producer(id_);
    for (const std::uint64_t request : close_requests_) link_.replies.success(request);
    end();
  };
  if (!claim_) return announce({});
  claim_->release(announce);
}

void ProducerSession::end() {
  const Task ended = std::move(on_ended_);
  ended();
}

}  // namespace braid::native
