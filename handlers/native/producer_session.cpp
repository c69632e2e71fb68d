#include "native/producer_session.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "braid/pulsar_format.h"
#include "braid/pulsar_names.h"
#include "braid/tenancy.h"
#include "braid/text.h"
#include "native/transactions.h"

namespace braid::native {
namespace {

constexpr std::size_t kMaxNameBytes = 512;

Status check(const Fields& command) {
  using F = field::Producer;
  if (command.number(F::kAccessMode, 0) > static_cast<std::uint64_t>(AccessMode::exclusive_with_fencing)) {
    return unsupported(concat("access mode ", command.number(F::kAccessMode)));
  }
  if (command.text_or_empty(F::kName).size() > kMaxNameBytes) {
    return Error{Errc::too_large, concat("a producer's name may have at most ", kMaxNameBytes, " bytes")};
  }
  return {};
}

SharedBytes copy_of(std::string_view bytes) {
  std::shared_ptr<char[]> copy = std::make_shared_for_overwrite<char[]>(bytes.size());
  std::memcpy(copy.get(), bytes.data(), bytes.size());
  const std::string_view view(copy.get(), bytes.size());
  return {std::move(copy), view};
}

// Sending the same message again would fail the same way.
bool is_lasting(const Error& error) {
  constexpr std::array kLasting{Errc::invalid_argument, Errc::too_large,      Errc::unsupported,       Errc::denied,
                                Errc::fenced,           Errc::no_transaction, Errc::unknown_transactor};
  return std::ranges::find(kLasting, error.code) != kLasting.end();
}

Refusal terminated(const Topic& topic) {
  return {ServerError::topic_terminated, concat("topic ", quote(pulsar_name(topic.name)), " is terminated")};
}

Refusal quota_refusal(const TopicPolicy& policy, const Error& error) {
  constexpr auto kRefuse = static_cast<std::int64_t>(BacklogAction::refuse);
  const bool refuses = policy.backlog_bytes_action == kRefuse || policy.backlog_ms_action == kRefuse;
  return {refuses ? ServerError::refused_by_quota : ServerError::blocked_by_quota, error.message};
}

Refusal claim_refusal(const Error& error) {
  if (error.code == Errc::busy) return {ServerError::producer_busy, error.message};
  return error.code == Errc::fenced ? Refusal{ServerError::producer_fenced, error.message} : refusal_for(error);
}

}  // namespace

ProducerSession::ProducerSession(Link& link, std::uint64_t id, Task on_ended)
    : link_(link), id_(id), on_ended_(std::move(on_ended)), receipts_(link, id) {}

void ProducerSession::open(const Fields& command) {
  using F = field::Producer;
  const std::uint64_t request = command.number(F::kRequest);
  if (state_ == State::open) return confirm(request);
  if (state_ != State::fresh) {
    return link_.replies.error(request, Error{Errc::unavailable, concat("producer ", id_, " is opening or closing")});
  }
  state_ = State::opening;
  open_request_ = request;
  if (const auto refused = link_.over_quota.extract(id_)) return fail_to_open(refused.mapped());
  if (const Status valid = check(command); !valid) return fail_to_open(refusal_for(valid.error()));

  const std::string_view name = command.text_or_empty(F::kName);
  const Endpoint& peer = link_.transport.peer();
  terms_ = {.name = name.empty() ? concat("braid-", link_.broker.unique_id()) : std::string(name),
            .named_by_user = !name.empty() && command.flag(F::kNamedByUser, true),
            .mode = static_cast<AccessMode>(command.number(F::kAccessMode, 0)),
            .topic_epoch = command.optional_number(F::kTopicEpoch),
            .address = concat(peer.host, ':', peer.port)};
  initial_subscription_ = command.text_or_empty(F::kInitialSubscription);
  open_partition(
      link_, command.text(F::kTopic), true,
      lifetime_.guard([this, schema = schema_in(command, F::kSchema)](Result<TopicPartition> partition) mutable {
        if (!partition) return fail_to_open(refusal_for(partition.error()));
        attach(*partition, std::move(schema));
      }));
}

void ProducerSession::attach(const TopicPartition& partition, std::optional<PulsarSchema> schema) {
  if (partition.topic->terminated) return fail_to_open(terminated(*partition.topic));
  Result<std::unique_ptr<Producer>> producer = link_.client->producer(partition.topic, partition.index);
  if (!producer) return fail_to_open(refusal_for(producer.error()));
  producer_ = std::move(*producer);
  partition_ = partition;
  admit_producer_schema(link_, partition.topic, std::move(schema), lifetime_.guard([this](Result<std::string> version) {
    if (!version) return fail_to_open(schema_refusal(version.error()));
    schema_version_ = std::move(*version);
    claim_place();
  }));
}

void ProducerSession::claim_place() {
  ProducerClaim::Events events{
      .on_decided =
          [this](Result<std::optional<std::uint64_t>> epoch) {
            if (!epoch) return fail_to_open(claim_refusal(epoch.error()));
            terms_.topic_epoch = *epoch;
            create_initial_subscription();
          },
      .on_queued = [this] { link_.replies.producer_success(open_request_, {.name = terms_.name, .ready = false}); },
      .on_displaced = [this] { on_displaced(); },
  };
  claim_ =
      std::make_unique<ProducerClaim>(link_.broker, *partition_.topic, partition_.index, terms_, std::move(events));
}

void ProducerSession::create_initial_subscription() {
  if (initial_subscription_.empty() || is_non_persistent(partition_.topic->name)) return confirm(open_request_);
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
    stored_sequence_ = *last_sequence;
    link_.replies.producer_success(request, {terms_.name, *last_sequence, schema_version_, terms_.topic_epoch});
  };
  refresh();
  if (!deduplicates_) return answer(std::int64_t{-1});
  producer_->last_sequence(terms_.name, lifetime_.guard(answer));
}

void ProducerSession::fail_to_open(const Refusal& refusal) {
  link_.replies.error(open_request_, refusal);
  end();
}

void ProducerSession::refresh() {
  refreshed_at_ = link_.broker.loop().now();
  if (const Result<TopicPtr> current = link_.client->find_topic(partition_.topic->id)) partition_.topic = *current;
  const TopicPolicy policy = link_.client->tenancy().policy_in_force(*partition_.topic);
  deduplicates_ = policy.deduplication ? *policy.deduplication != 0 : link_.options.deduplication;
}

void ProducerSession::send(const Fields& command, std::string_view message) {
  using F = field::Metadata;
  if (state_ != State::open) return;
  if (link_.broker.loop().now() != refreshed_at_) refresh();
  const std::uint64_t sequence = command.number(field::Send::kSequence);
  // A client may resend what was damaged on the way. Storing a later message first would make that a repeat.
  if (const auto damaged = std::exchange(damaged_, std::nullopt); damaged && sequence > *damaged)
    return begin_closing();
  const Receipts::Place place = receipts_.reserve(sequence, command.number(field::Send::kHighestSequence, 0));
  Result<Batch> batch = accept_pulsar_message(copy_of(message));
  if (batch.is(Errc::corrupt)) return on_damaged(place, sequence, batch.error());
  if (!batch) return receipts_.refuse(place, batch.error());
  const Fields metadata(pulsar_metadata_of(batch->body.view()));
  if (metadata.has_number(F::kMarker)) return receipts_.refuse(place, unsupported("replication markers"));
  if (static_cast<std::int32_t>(metadata.number(F::kChunks, 1)) <= 1)
    return store(command, metadata, place, {std::move(*batch)});

  if (!chunks_) chunks_ = std::make_unique<ChunkCollector>(link_, receipts_, partition_);
  // The rest of a message that is stored, from a client that lost its last receipts.
  if (deduplicates_ && static_cast<std::int64_t>(sequence) <= stored_sequence_ && !chunks_->has_begun(metadata)) {
    return receipts_.confirm(place, {});
  }
  if (auto whole = chunks_->add(metadata, batch->body, place, *partition_.topic)) {
    store(command, metadata, place, std::move(*whole));
  }
}

void ProducerSession::on_damaged(Receipts::Place place, std::uint64_t sequence, const Error& error) {
  // Nothing says whose chunk it was, so the client must send them all again.
  if (chunks_ && !chunks_->empty()) {
    receipts_.abandon(std::nullopt);
    return begin_closing();
  }
  receipts_.refuse(place, error);
  if (deduplicates_) damaged_ = sequence;
}

void ProducerSession::store(const Fields& command, const Fields& metadata, Receipts::Place place,
                            ChunkCollector::Whole message) {
  using F = field::Send;
  Mark mark;
  if (deduplicates_) {
    mark.kind = Mark::Kind::rising;
    mark.producer = terms_.name;
    mark.first_sequence = static_cast<std::int64_t>(command.number(F::kSequence));
    mark.last_sequence =
        std::max(mark.first_sequence, static_cast<std::int64_t>(command.number(F::kHighestSequence, 0)));
  }
  ++appending_;
  auto done = [this, place, earlier = std::move(message.earlier)](const Result<Appended>& appended) {
    for (const Receipts::Place chunk : earlier) on_appended(chunk, appended);
    on_appended(place, appended);
    --appending_;
    close_if_settled();
  };
  const std::uint64_t transaction = metadata.number(field::Metadata::kTransaction, command.number(F::kTransaction, 0));
  if (static_cast<std::int64_t>(transaction) <= 0)
    return producer_->append(std::move(message.batch), std::move(mark), std::move(done));
  producer_->append_in(transactor_for(transaction), Enlistment::make, std::move(message.batch), std::move(mark),
                       std::move(done));
}

void ProducerSession::on_appended(Receipts::Place place, const Result<Appended>& appended) {
  if (appended) return receipts_.confirm(place, appended->id);
  refresh();
  if (partition_.topic->terminated) {
    receipts_.abandon(terminated(*partition_.topic));
  } else if (appended.is(Errc::over_quota)) {
    // Clients know these codes only in the answer to PRODUCER, so it is closed and told when it comes back.
    receipts_.abandon(std::nullopt);
    if (close_requests_.empty()) {
      link_.over_quota[id_] =
          quota_refusal(link_.client->tenancy().policy_in_force(*partition_.topic), appended.error());
    }
  } else if (is_lasting(appended.error())) {
    return receipts_.refuse(place, appended.error());
  } else {
    receipts_.abandon(appended.is(Errc::not_found) ? std::nullopt : std::optional(refusal_for(appended.error())));
  }
  state_ = State::closing;
}

void ProducerSession::on_displaced() {
  if (state_ == State::open) return begin_closing();
  if (state_ == State::opening) fail_to_open({ServerError::producer_fenced, "another producer has taken the topic"});
}

void ProducerSession::close(std::uint64_t request) {
  close_requests_.push_back(request);
  if (state_ == State::closing || state_ == State::releasing) return;
  if (state_ == State::opening) {
    lifetime_.renew();
    link_.replies.error(open_request_, Error{Errc::invalid_argument, "the producer was closed before it had opened"});
  }
  if (chunks_) chunks_->fail_all({Errc::invalid_argument, "the producer was closed before the message's last chunk"});
  begin_closing();
}

void ProducerSession::begin_closing() {
  state_ = State::closing;
  close_if_settled();
}

// Only once nothing is on its way to disk may a successor start.
void ProducerSession::close_if_settled() {
  if (state_ != State::closing || appending_ > 0) return;
  state_ = State::releasing;
  chunks_.reset();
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
