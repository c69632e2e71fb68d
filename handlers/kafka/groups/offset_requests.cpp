#include <algorithm>
#include <map>
#include <set>
#include <span>
#include <utility>

#include "braid/text.h"
#include "braid/transaction.h"
#include "kafka/groups/call_group.h"
#include "kafka/groups/offset_messages.h"
#include "kafka/groups/requests.h"
#include "kafka/names.h"

namespace braid::kafka {
namespace {

constexpr std::size_t kMaxOffsetMetadataBytes = 4096;
constexpr Version kFirstOffsetsWithTopicIds = 10;
constexpr Version kFirstCommitWithAbortable = 4;
constexpr Version kFirstCommitThatEnlists = 5;

template <typename Topic>
FoundTopic find(const Exchange& exchange, const Topic& topic) {
  const Session& session = exchange.session();
  return exchange.version() >= kFirstOffsetsWithTopicIds ? session.find(topic.id) : session.find(topic.name);
}

using CommitResults = std::vector<OffsetCommitResponse::Topic>;

// Moves the offsets that may be stored into `call`, and gives the others their errors.
template <typename Request>
CommitResults sift(const Exchange& exchange, Request& request, CommitCall& call) {
  call = {request.generation, std::move(request.member_id), std::move(request.instance_id)};
  CommitResults topics;
  // Only the last mention of a partition counts. Each write would cost as much as the group's id is long.
  std::map<GroupPartition, CommittedOffset> last;
  for (auto& topic : request.topics) {
    const FoundTopic found = exchange.session().if_consumable(find(exchange, topic));
    auto& results = topics.emplace_back(OffsetCommitResponse::Topic{topic.name, topic.id}).partitions;
    for (auto& partition : topic.partitions) {
      std::string metadata = std::move(partition.metadata).value_or("");
      Code error = found.check(partition.index);
      if (error == Code::none && metadata.size() > kMaxOffsetMetadataBytes) error = Code::offset_metadata_too_large;
      results.push_back({partition.index, error});
      if (error != Code::none) continue;
      const GroupPartition id{found.topic->id, partition.index};
      last[id] = {id, partition.offset, partition.leader_epoch, std::move(metadata)};
    }
  }
  for (auto& [id, offset] : last) call.offsets.push_back(std::move(offset));
  return topics;
}

template <typename Response>
void respond_to_commit(Exchange& exchange, Response& response, Code outcome) {
  const bool denied =
      outcome == Code::group_authorization_failed || outcome == Code::transactional_id_authorization_failed;
  for (auto& topic : response.topics) {
    for (auto& partition : topic.partitions) {
      if (partition.error == Code::none || denied) partition.error = outcome;
    }
  }
  exchange.respond(response);
}

// For the audit log: the first few partitions, each with its offset if it has one.
std::string summary_of(const Session& session, const std::vector<CommittedOffset>& offsets) {
  constexpr std::size_t kMostListed = 16;
  std::string text;
  for (const CommittedOffset& each : std::span(offsets).first(std::min(offsets.size(), kMostListed))) {
    const TopicPtr topic = session.find(each.partition.topic).topic;
    text += concat(text.empty() ? "" : ", ", topic ? to_kafka_name(topic->name, session.space()) : "a deleted topic",
                   " partition ", each.partition.index, each.offset >= 0 ? concat(" to ", each.offset) : "");
  }
  return offsets.size() > kMostListed ? concat(text, " and ", offsets.size() - kMostListed, " more") : text;
}

// Puts the group's code for each of `partitions` in its place, and gives those whose offsets are gone.
std::vector<CommittedOffset> note_removals(const std::vector<GroupPartition>& partitions, const RemovalAnswer& answer,
                                           OffsetDeleteResponse& response) {
  if (answer.error != Code::none) response = {.error = answer.error};
  std::vector<CommittedOffset> removed;
  std::size_t next = 0;
  for (auto& topic : response.topics) {
    for (auto& partition : topic.partitions) {
      if (partition.error != Code::none) continue;
      partition.error = answer.partitions[next];
      if (partition.error == Code::none) removed.push_back({partitions[next]});
      ++next;
    }
  }
  return removed;
}

class TransactionalCommit {
 public:
  TransactionalCommit(Exchange& exchange, TxnOffsetCommitRequest& request)
      : exchange_(exchange),
        transactor_{std::move(request.transactional_id), request.producer_id, request.producer_epoch},
        group_(std::move(request.group)) {
    response_.topics = sift(exchange, request, call_);
  }

  void start() {
    const Session& session = exchange_.session();
    const Status allowed = session.authorize_group(Action::consume, group_);
    if (!allowed) return respond(to_code(allowed.error(), Operation::call_group));
    if (call_.offsets.empty()) return respond(Code::none);
    enlist(exchange_.version() >= kFirstCommitThatEnlists ? Enlistment::make : Enlistment::check,
           [this](const Result<TransactionId>& transaction) {
             if (!transaction) return respond(to_code(transaction.error(), Operation::call_transactor));
             call_.transaction = *transaction;
             call_group<CommitAnswer>(exchange_, group_, GroupCall::commit, call_, [this](const CommitAnswer& outcome) {
               outcome.error == Code::invalid_txn_state ? explain_ending() : respond(outcome.error);
             });
           });
  }

 private:
  void enlist(Enlistment how, Done<TransactionId> done) {
    exchange_.session().client().transactions().enlist(transactor_, {.homes = {{std::string(kGroupKind), group_}}}, how,
                                                       std::move(done));
  }

  // The verdict reached the group first. Only the coordinator knows whether the producer is fenced too.
  void explain_ending() {
    enlist(Enlistment::check, [this](const Result<TransactionId>& open) {
      respond(open.is(Errc::fenced) ? Code::invalid_producer_epoch : Code::invalid_txn_state);
    });
  }

  void respond(Code code) {
    // Clients do not expect the first here, and retry after the second.
    if (code == Code::concurrent_transactions) code = Code::coordinator_not_available;
    if (code == Code::invalid_txn_state && exchange_.version() >= kFirstCommitWithAbortable) {
      code = Code::transaction_abortable;
    }
    respond_to_commit(exchange_, response_, code);
  }

  Exchange& exchange_;
  Transactor transactor_;
  std::string group_;
  CommitCall call_;
  TxnOffsetCommitResponse response_;
};

void copy_offset(FetchedOffset& from, OffsetFetchResponse::Partition& to) {
  CommittedOffset& offset = from.offset;
  to = {offset.partition.index, offset.offset, offset.leader_epoch, std::move(offset.metadata), from.error};
}

// Offsets in topics that are gone, or hidden from this user, are left out.
void list_offsets(const Session& session, std::vector<FetchedOffset>& offsets, OffsetFetchResponse::Group& out) {
  for (FetchedOffset& offset : offsets) {
    const TopicId& id = offset.offset.partition.topic;
    if (out.topics.empty() || out.topics.back().id != id) {
      const TopicPtr topic = session.find(id).topic;
      if (!topic) continue;
      out.topics.push_back({to_kafka_name(topic->name, session.space()), topic->id});
    }
    copy_offset(offset, out.topics.back().partitions.emplace_back());
  }
}

void fetch_offsets(Gathering<OffsetFetchResponse>& answers, const OffsetFetchRequest::Group& group,
                   bool require_stable) {
  Exchange& exchange = answers.exchange();
  auto& out = answers.response().groups.emplace_back(OffsetFetchResponse::Group{group.id});
  OffsetsCall call{group.member_id, group.member_epoch, require_stable};
  std::vector<OffsetFetchResponse::Partition*> places;
  // A partition named many times would multiply its metadata.
  std::set<std::pair<TopicId, std::int32_t>> seen;
  if (group.topics) {
    call.partitions.emplace();
    out.topics.reserve(group.topics->size());
    for (const OffsetFetchRequest::Topic& topic : *group.topics) {
      const FoundTopic found = find(exchange, topic);
      const Code error = found.error == Code::unknown_topic_or_partition ? Code::none : found.error;
      auto& results = out.topics.emplace_back(OffsetFetchResponse::Topic{topic.name, topic.id}).partitions;
      results.reserve(topic.partitions.size());
      for (const std::int32_t index : topic.partitions) {
        if (found.topic && !seen.emplace(found.topic->id, index).second) continue;
        results.push_back({.index = index, .error = error});
        if (!found.topic) continue;
        call.partitions->push_back({found.topic->id, index});
        places.push_back(&results.back());
      }
    }
  }
  answers.expect();
  call_group<OffsetsAnswer>(exchange, group.id, GroupCall::offsets, call,
                            [&answers, &out, all = !group.topics, places = std::move(places)](OffsetsAnswer& answer) {
                              out.error = answer.error;
                              if (answer.error != Code::none && answers.exchange().version() >= 2) out.topics.clear();
                              if (all) list_offsets(answers.exchange().session(), answer.offsets, out);
                              for (std::size_t i = 0; i < places.size() && i < answer.offsets.size(); ++i) {
                                copy_offset(answer.offsets[i], *places[i]);
                              }
                              answers.arrived();
                            });
}

// Before version 8 a response is about one group, and before version 2 only partitions carry errors.
void respond_for_one_group(Exchange& exchange, OffsetFetchResponse& response) {
  response.error = response.groups.front().error;
  response.topics = std::move(response.groups.front().topics);
  if (response.error != Code::none) {
    for (auto& topic : response.topics) {
      for (auto& partition : topic.partitions) partition.error = response.error;
    }
  }
  exchange.respond(response);
}

}  // namespace

void serve(Exchange& exchange, OffsetCommitRequest& request) {
  CommitCall call;
  OffsetCommitResponse response{.topics = sift(exchange, request, call)};
  if (request.retention_ms != -1) {
    const Timestamp now = exchange.session().shard().broker.loop().now();
    const Timestamp expires_at = now + std::clamp<std::int64_t>(request.retention_ms, 0, kNever - now);
    for (CommittedOffset& offset : call.offsets) offset.expires_at = expires_at;
  }
  auto on_answer = [&exchange, response = std::move(response), group = request.group,
                    offsets = call.generation < 0 ? call.offsets : std::vector<CommittedOffset>()](
                       const CommitAnswer& answer) mutable {
    const Session& session = exchange.session();
    if (answer.was_reset) session.audit("offsets.reset", group, summary_of(session, offsets), Code::none);
    respond_to_commit(exchange, response, answer.error);
  };
  call_group<CommitAnswer>(exchange, request.group, GroupCall::commit, call, std::move(on_answer));
}

void serve(Exchange& exchange, TxnOffsetCommitRequest& request) { exchange.keep<TransactionalCommit>(request).start(); }

void serve(Exchange& exchange, OffsetDeleteRequest& request) {
  const Session& session = exchange.session();
  OffsetDeleteResponse response;
  if (request.group.empty()) {
    response.error = Code::invalid_group_id;
    return exchange.respond(response);
  }

  std::vector<GroupPartition> partitions;
  for (OffsetDeleteRequest::Topic& topic : request.topics) {
    const FoundTopic found = session.if_consumable(session.find(topic.name));
    auto& results = response.topics.emplace_back(OffsetCommitResponse::Topic{std::move(topic.name)}).partitions;
    for (const auto [index] : topic.partitions) {
      results.push_back({index, found.check(index)});
      if (results.back().error == Code::none) partitions.push_back({found.topic->id, index});
    }
  }
  auto on_answer = [&exchange, response = std::move(response), group = request.group,
                    partitions](const RemovalAnswer& answer) mutable {
    const std::vector<CommittedOffset> removed = note_removals(partitions, answer, response);
    if (!removed.empty() || answer.error != Code::none) {
      exchange.session().audit("offsets.delete", group, summary_of(exchange.session(), removed), answer.error);
    }
    exchange.respond(response);
  };
  call_group<RemovalAnswer>(exchange, request.group, GroupCall::remove_offsets, partitions, std::move(on_answer));
}

void serve(Exchange& exchange, OffsetFetchRequest& request) {
  auto& answers = exchange.keep<Gathering<OffsetFetchResponse>>();
  if (exchange.version() < 8) {
    request.groups = {{.id = std::move(request.group), .topics = std::move(request.topics)}};
    answers.when_complete([&answers] { respond_for_one_group(answers.exchange(), answers.response()); });
  }
  answers.response().groups.reserve(request.groups.size());
  std::set<std::string_view> seen;
  for (const OffsetFetchRequest::Group& group : request.groups) {
    if (seen.insert(group.id).second) fetch_offsets(answers, group, request.require_stable);
  }
  answers.arrived();
}

}  // namespace braid::kafka
