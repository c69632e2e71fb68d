#include "native/producer_registry.h"

#include <array>

#include "braid/operations.h"
#include "braid/users.h"
#include "native/producer_home.h"

namespace braid::native {
namespace {

constexpr std::string_view kHomeKind = "producers";
constexpr int kAttempts = 8;
constexpr std::array kModeNames{"Shared", "Exclusive", "WaitForExclusive", "ExclusiveWithFencing"};

// A partition has one Home, in its own namespace. Whoever asks was allowed to produce, or to describe the topic.
std::unique_ptr<Client> connect_for(Broker& broker, const Topic& topic) {
  return broker.connect({std::string(kInternalUser), topic.name.space}, nullptr);
}

// Every request is safe to repeat.
void call_home(Client& client, const std::string& key, const std::string& request, int attempts_left,
               Done<std::string> done) {
  auto answered = [&client, key, request, attempts_left, done = std::move(done)](Result<std::string> answer) mutable {
    const bool may_repeat = answer.is(Errc::moved) || answer.is(Errc::outcome_unknown);
    if (may_repeat && attempts_left > 1) return call_home(client, key, request, attempts_left - 1, std::move(done));
    done(std::move(answer));
  };
  client.call_home(kHomeKind, key, request, std::move(answered));
}

// Asks the Home of each partition of a topic.
struct Census {
  std::unique_ptr<Client> client;
  PartitionIndex unanswered;
  Done<TopicUsers> done;
  Result<TopicUsers> users = TopicUsers{};

  void take(PartitionIndex partition, const Result<std::string>& answer) {
    if (!answer) users = answer.error();
    for (ByteReader in(users ? std::string_view(*answer) : std::string_view()); !in.empty();) {
      ProducerTerms terms = read_terms(in);
      users->writers.push_back({.partition = partition,
                                .name = std::move(terms.name),
                                .address = std::move(terms.address),
                                .access_mode = kModeNames.at(static_cast<std::size_t>(terms.mode)),
                                .since = in.zigzag()});
    }
    if (--unanswered == 0) done(std::move(users));
  }
};

}  // namespace

void add_producer_registry(Broker& broker) {
  broker.add_home_kind(std::string(kHomeKind),
                       [&broker](HomeContext& context) { return make_producer_home(broker, context); });
  broker.add_topic_users_source([&broker](const Identity& /*identity*/, const TopicPtr& topic, Done<TopicUsers> done) {
    auto census = std::make_shared<Census>(Census{connect_for(broker, *topic), topic->partitions, std::move(done)});
    for (PartitionIndex index = 0; index < topic->partitions; ++index) {
      call_home(*census->client, producer_home_key({topic->id, index}), encode_request(ProducerVerb::list, {}),
                kAttempts, [census, index](const Result<std::string>& answer) { census->take(index, answer); });
    }
  });
}

ProducerClaim::ProducerClaim(Broker& broker, const Topic& topic, PartitionIndex partition, const ProducerTerms& terms,
                             Events events)
    : client_(connect_for(broker, topic)),
      key_(producer_home_key({topic.id, partition})),
      events_(std::move(events)),
      mailbox_(broker.open_mailbox([this](std::string_view /*message*/) {
        if (!released_) ask(encode_request(ProducerVerb::recheck, mailbox_->address()));
      })) {
  std::string request = encode_request(ProducerVerb::claim, mailbox_->address());
  write_terms(request, terms);
  ask(request);
}

void ProducerClaim::ask(const std::string& request) {
  call_home(*client_, key_, request, kAttempts, [this](const Result<std::string>& answer) {
    if (!released_) on_answer(answer);
  });
}

// Any of the events may destroy this claim.
void ProducerClaim::on_answer(const Result<std::string>& answer) {
  if (!events_.on_decided) {
    if (!answer && events_.on_displaced) std::exchange(events_.on_displaced, {})();
    return;
  }
  if (!answer) {
    events_.on_displaced = {};
    return std::exchange(events_.on_decided, {})(answer.error());
  }
  ByteReader in(*answer);
  const auto kind = static_cast<ClaimAnswer>(in.read<char>());
  if (kind == ClaimAnswer::queued && events_.on_queued) return std::exchange(events_.on_queued, {})();
  if (kind == ClaimAnswer::granted)
    std::exchange(events_.on_decided, {})(in.empty() ? std::nullopt : std::optional(in.varint()));
}

void ProducerClaim::release(Done<> done) {
  released_ = true;
  call_home(*client_, key_, encode_request(ProducerVerb::release, mailbox_->address()), kAttempts,
            [done = std::move(done)](const Result<std::string>& answer) { done(answer ? Status() : answer.error()); });
}

}  // namespace braid::native
