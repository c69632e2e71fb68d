#include "kafka/transactions/requests.h"

#include <utility>

#include "braid/transaction.h"
#include "kafka/groups/group_calls.h"
#include "kafka/transactions/messages.h"

namespace braid::kafka {
namespace {

constexpr Version kFirstEndWithNewEpoch = 5;

// Each request has had PRODUCER_FENCED since some version.
Code code_of(const Error& error, bool knows_fenced) {
  if (error.code == Errc::fenced && knows_fenced) return Code::producer_fenced;
  return to_code(error, Operation::call_transactor);
}

template <typename Request>
Transactor transactor_of(Request& request) {
  return {std::move(request.transactional_id), request.producer_id, request.producer_epoch};
}

Code check_claim(const InitProducerIdRequest& request, const Options& options) {
  if ((request.producer_id == -1) != (request.producer_epoch == -1)) return Code::invalid_request;
  if (!request.transactional_id) return Code::none;
  if (request.transactional_id->empty()) return Code::invalid_request;
  const Duration timeout(request.transaction_timeout_ms);
  return timeout > Duration{0} && timeout <= options.max_transaction_timeout ? Code::none
                                                                             : Code::invalid_transaction_timeout;
}

Code check_writable(const Session& session, const FoundTopic& found, std::int32_t partition) {
  if (const Code missing = found.check(partition); missing != Code::none) return missing;
  const TopicName& name = found.topic->name;
  const bool allowed =
      static_cast<bool>(session.client().authorize(Action::produce, {"topic", name.space, name.local}));
  return allowed ? Code::none : Code::topic_authorization_failed;
}

void set_unless_refused(AddPartitionsToTxnResponse& response, Code code) {
  for (TopicErrors& topic : response.topics) {
    for (TopicErrors::Partition& partition : topic.partitions) {
      if (partition.error == Code::none) partition.error = code;
    }
  }
}

}  // namespace

void serve(Exchange& exchange, InitProducerIdRequest& request) {
  const Shard& shard = exchange.session().shard();
  InitProducerIdResponse response{.error = check_claim(request, shard.options)};
  if (response.error != Code::none) return exchange.respond(response);
  if (!request.transactional_id) {
    response.producer_id = shard.broker.unique_id();
    response.producer_epoch = 0;
    return exchange.respond(response);
  }
  exchange.session().client().transactions().claim(
      {std::move(*request.transactional_id), request.producer_id, request.producer_epoch},
      Duration(request.transaction_timeout_ms), [&exchange](Result<Transactor> claimed) {
        auto answer = claimed ? InitProducerIdResponse{.producer_id = claimed->id, .producer_epoch = claimed->epoch}
                              : InitProducerIdResponse{.error = code_of(claimed.error(), exchange.version() >= 4)};
        exchange.respond(answer);
      });
}

// All of the partitions are added, or none.
void serve(Exchange& exchange, AddPartitionsToTxnRequest& request) {
  const Session& session = exchange.session();
  AddPartitionsToTxnResponse response;
  Participants participants;
  bool refused = false;
  for (TopicPartitions& topic : request.topics) {
    const FoundTopic found = session.find(topic.name);
    auto& results = response.topics.emplace_back(TopicErrors{std::move(topic.name)}).partitions;
    for (const std::int32_t index : topic.partitions) {
      results.push_back({index, check_writable(session, found, index)});
      refused = refused || results.back().error != Code::none;
      if (!refused) participants.partitions.push_back({found.topic->id, static_cast<PartitionIndex>(index)});
    }
  }
  if (refused || participants.partitions.empty()) {
    set_unless_refused(response, Code::operation_not_attempted);
    return exchange.respond(response);
  }
  session.client().transactions().enlist(
      transactor_of(request), std::move(participants), Enlistment::make,
      [&exchange, response = std::move(response)](const Result<TransactionId>& enlisted) mutable {
        if (!enlisted) set_unless_refused(response, code_of(enlisted.error(), exchange.version() >= 2));
        exchange.respond(response);
      });
}

void serve(Exchange& exchange, AddOffsetsToTxnRequest& request) {
  const Session& session = exchange.session();
  if (!session.authorize_group(Action::consume, request.group)) {
    AddOffsetsToTxnResponse response{.error = Code::group_authorization_failed};
    return exchange.respond(response);
  }
  session.client().transactions().enlist(transactor_of(request), {.homes = {{std::string(kGroupKind), request.group}}},
                                         Enlistment::make, [&exchange](const Result<TransactionId>& enlisted) {
                                           AddOffsetsToTxnResponse response;
                                           if (!enlisted)
                                             response.error = code_of(enlisted.error(), exchange.version() >= 2);
                                           exchange.respond(response);
                                         });
}

void serve(Exchange& exchange, EndTxnRequest& request) {
  exchange.session().client().transactions().end(
      transactor_of(request), request.commit ? Verdict::commit : Verdict::abort,
      exchange.version() >= kFirstEndWithNewEpoch ? NextEpoch::raised : NextEpoch::same,
      [&exchange](Result<Transactor> next) {
        auto response = next ? EndTxnResponse{.producer_id = next->id, .producer_epoch = next->epoch}
                             : EndTxnResponse{.error = code_of(next.error(), exchange.version() >= 2)};
        exchange.respond(response);
      });
}

}  // namespace braid::kafka
