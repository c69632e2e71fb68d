// What an operator asks about transactions.
#include <algorithm>
#include <array>
#include <charconv>
#include <map>
#include <set>
#include <utility>

#include "braid/pattern.h"
#include "braid/transaction.h"
#include "kafka/names.h"
#include "kafka/transactions/messages.h"
#include "kafka/transactions/requests.h"

namespace braid::kafka {
namespace {

// By TransactionPhase. Kafka has two more, in which no transaction is ever found here.
constexpr std::array<std::string_view, 8> kStates{"Empty",        "Ongoing",          "PrepareCommit",
                                                  "PrepareAbort", "CompleteCommit",   "CompleteAbort",
                                                  "Dead",         "PrepareEpochFence"};

std::string state_of(const TransactionStatus& status) {
  return std::string(kStates.at(static_cast<std::size_t>(status.phase)));
}

// Topics that are gone, or hidden from this user, are left out.
std::vector<TopicPartitions> by_topic(const Session& session, const std::vector<PartitionId>& partitions) {
  std::map<TopicId, std::vector<std::int32_t>> indexes;
  for (const PartitionId& partition : partitions)
    indexes[partition.topic].push_back(static_cast<std::int32_t>(partition.index));
  std::vector<TopicPartitions> topics;
  for (auto& [id, of_topic] : indexes) {
    if (const TopicPtr topic = session.find(id).topic)
      topics.push_back({to_kafka_name(topic->name, session.space()), std::move(of_topic)});
  }
  return topics;
}

void list_producers(const PartitionWriters& found, DescribeProducersResponse::Partition& out) {
  for (const WriterStatus& writer : found.writers) {
    auto& producer = out.producers.emplace_back(DescribeProducersResponse::Producer{
        -1, writer.epoch, static_cast<std::int32_t>(writer.last_sequence), writer.last_append_time});
    std::from_chars(writer.producer.data(), writer.producer.data() + writer.producer.size(), producer.id);
    const auto open = found.open_transactions.find(producer.id);
    if (open != found.open_transactions.end()) producer.transaction_start = open->second;
  }
}

class TransactionFilter {
 public:
  explicit TransactionFilter(const ListTransactionsRequest& request, std::optional<Pattern> pattern)
      : states_(request.states.begin(), request.states.end()),
        ids_(request.producer_ids.begin(), request.producer_ids.end()),
        longer_than_ms_(request.longer_than_ms),
        pattern_(std::move(pattern)) {}

  bool passes(const TransactionStatus& status, Timestamp now) const {
    return (states_.empty() || states_.contains(state_of(status))) &&
           (ids_.empty() || ids_.contains(status.transactor.id)) &&
           (longer_than_ms_ < 0 || (status.began_at >= 0 && now - status.began_at > longer_than_ms_)) &&
           (!pattern_ || pattern_->matches_whole(status.transactor.name));
  }

 private:
  std::set<std::string> states_;
  std::set<std::int64_t> ids_;
  std::int64_t longer_than_ms_;
  std::optional<Pattern> pattern_;
};

void set_all(WriteTxnMarkersResponse::Marker& out, Code code) {
  for (TopicErrors& topic : out.topics) {
    for (TopicErrors::Partition& partition : topic.partitions) partition.error = code;
  }
}

// Why the marker cannot be written. `open` is its producer's transaction, or null.
Code check_marker(const Session& session, const WriteTxnMarkersRequest::Marker& marker, const TransactionStatus* open) {
  if (marker.commit || open == nullptr) return Code::invalid_txn_state;
  if (marker.producer_epoch != open->transactor.epoch) return Code::invalid_producer_epoch;
  for (const TopicPartitions& topic : marker.topics) {
    const FoundTopic found = session.find(topic.name);
    for (const std::int32_t index : topic.partitions) {
      if (const Code missing = found.check(index); missing != Code::none) return missing;
    }
  }
  return Code::none;
}

// A marker in one partition alone would split the transaction, so all of it is aborted and its producer fenced.
void abort_whole(Gathering<WriteTxnMarkersResponse>& answers, const WriteTxnMarkersRequest& request,
                 const std::vector<TransactionStatus>& all) {
  const Session& session = answers.exchange().session();
  std::map<std::int64_t, const TransactionStatus*> open;
  for (const TransactionStatus& status : all) {
    if (status.phase == TransactionPhase::open) open[status.transactor.id] = &status;
  }
  std::map<const TransactionStatus*, std::vector<WriteTxnMarkersResponse::Marker*>> accepted;
  for (std::size_t number = 0; number < request.markers.size(); ++number) {
    WriteTxnMarkersResponse::Marker& out = answers.response().markers[number];
    const TransactionStatus* status = open[out.producer_id];
    const Code refusal = check_marker(session, request.markers[number], status);
    set_all(out, refusal);
    if (refusal == Code::none) accepted[status].push_back(&out);
  }
  for (const auto& [status, markers] : accepted) {
    answers.expect();
    session.client().transactions().claim(
        {status->transactor.name}, status->timeout,
        [&answers, &session, name = status->transactor.name, outs = markers](const Result<Transactor>& claimed) {
          const Code code = claimed ? Code::none : to_code(claimed.error(), Operation::call_transactor);
          session.audit("transaction.abort", name, {}, code);
          for (WriteTxnMarkersResponse::Marker* out : outs) set_all(*out, code);
          answers.arrived();
        });
  }
}

}  // namespace

void serve(Exchange& exchange, WriteTxnMarkersRequest& request) {
  auto& answers = exchange.keep<Gathering<WriteTxnMarkersResponse>>();
  for (const auto& marker : request.markers) {
    auto& out = answers.response().markers.emplace_back(WriteTxnMarkersResponse::Marker{marker.producer_id});
    for (const TopicPartitions& topic : marker.topics) {
      out.topics.push_back({topic.name});
      for (const std::int32_t index : topic.partitions) out.topics.back().partitions.push_back({index});
    }
  }
  exchange.session().client().transactions().list(
      [&answers, request = std::move(request)](Result<std::vector<TransactionStatus>> all) {
        if (all) {
          abort_whole(answers, request, *all);
        } else {
          for (auto& out : answers.response().markers) set_all(out, to_code(all.error(), Operation::append));
        }
        answers.arrived();
      });
}

void serve(Exchange& exchange, DescribeProducersRequest& request) {
  auto& answers = exchange.keep<Gathering<DescribeProducersResponse>>();
  answers.response().topics.reserve(request.topics.size());
  std::set<const Reader*> asked;
  for (TopicPartitions& topic : request.topics) {
    const FoundTopic found = exchange.session().find(topic.name);
    auto& results =
        answers.response().topics.emplace_back(DescribeProducersResponse::Topic{std::move(topic.name)}).partitions;
    results.reserve(topic.partitions.size());
    for (const std::int32_t index : topic.partitions) {
      auto& out = results.emplace_back(DescribeProducersResponse::Partition{index, found.check(index)});
      if (out.error != Code::none) continue;
      const Result<Reader*> reader = exchange.session().reader(found.topic, index);
      // A partition that is named again would multiply the response.
      if (!reader || !asked.insert(*reader).second) {
        out.error = reader ? Code::invalid_request : to_code(reader.error(), Operation::read);
        continue;
      }
      answers.expect();
      (*reader)->writers([&answers, &out](Result<PartitionWriters> writers) {
        if (writers) {
          list_producers(*writers, out);
        } else {
          out.error = to_code(writers.error(), Operation::read);
        }
        answers.arrived();
      });
    }
  }
  answers.arrived();
}

void serve(Exchange& exchange, DescribeTransactionsRequest& request) {
  auto& answers = exchange.keep<Gathering<DescribeTransactionsResponse>>();
  const Session& session = exchange.session();
  const std::set<std::string> names(request.transactional_ids.begin(), request.transactional_ids.end());
  answers.response().transactions.reserve(names.size());
  for (const std::string& name : names) {
    auto& out = answers.response().transactions.emplace_back(
        DescribeTransactionsResponse::Transaction{.transactional_id = name});
    answers.expect();
    session.client().transactions().describe(name, [&answers, &session, &out](Result<TransactionStatus> status) {
      if (status) {
        out = {Code::none,
               status->transactor.name,
               state_of(*status),
               static_cast<std::int32_t>(status->timeout.count()),
               status->began_at,
               status->transactor.id,
               status->transactor.epoch,
               by_topic(session, status->partitions)};
      } else {
        out.error = status.is(Errc::unknown_transactor) ? Code::transactional_id_not_found
                                                        : to_code(status.error(), Operation::call_transactor);
      }
      answers.arrived();
    });
  }
  answers.arrived();
}

void serve(Exchange& exchange, ListTransactionsRequest& request) {
  ListTransactionsResponse response;
  for (const std::string& state : request.states) {
    if (std::find(kStates.begin(), kStates.end(), state) == kStates.end()) response.unknown_states.push_back(state);
  }
  std::optional<Pattern> pattern;
  if (request.pattern && !request.pattern->empty()) {
    Result<Pattern> compiled = Pattern::compile(*request.pattern);
    if (!compiled) {
      response.error = Code::invalid_regular_expression;
      return exchange.respond(response);
    }
    pattern = std::move(*compiled);
  }
  exchange.session().client().transactions().list(
      [&exchange, response = std::move(response),
       filter = TransactionFilter(request, std::move(pattern))](Result<std::vector<TransactionStatus>> all) mutable {
        if (!all) {
          response.error = to_code(all.error(), Operation::call_transactor);
          return exchange.respond(response);
        }
        const Timestamp now = exchange.session().shard().broker.loop().now();
        for (const TransactionStatus& status : *all) {
          if (filter.passes(status, now))
            response.transactions.push_back({status.transactor.name, status.transactor.id, state_of(status)});
        }
        exchange.respond(response);
      });
}

}  // namespace braid::kafka
