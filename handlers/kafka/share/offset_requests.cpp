#include <algorithm>
#include <numeric>
#include <set>
#include <utility>

#include "kafka/names.h"
#include "kafka/share/calls.h"
#include "kafka/share/group_messages.h"
#include "kafka/share/requests.h"

namespace braid::kafka {
namespace {

using share::Call;
using share::call_group;
using Described = DescribeShareGroupOffsetsResponse;

TopicId id_of(const FoundTopic& found) { return found.topic ? found.topic->id : TopicId{}; }

// `out` must have room for another topic.
void describe_topic(Gathering<Described>& answers, Described::Group& out, const FoundTopic& found,
                    const DescribeShareGroupOffsetsRequest::Topic& topic) {
  const Session& session = answers.exchange().session();
  auto& results = out.topics.emplace_back(Described::Topic{topic.name, id_of(found)}).partitions;
  results.reserve(topic.partitions.size());
  const std::string subscription = share::subscription_name(session.space(), out.id);
  for (const std::int32_t index : topic.partitions) {
    Described::Partition& result = results.emplace_back(Described::Partition{index});
    const Code refusal = found.check(index);
    if (refusal == Code::topic_authorization_failed) result.error = refusal;
    if (refusal != Code::none) continue;
    auto on_status = [&answers, &result](const Result<SubscriptionStatus>& status) {
      if (status) {
        result.start = status->first_unacknowledged;
        result.lag = status->ready + status->held;
      } else if (!status.is(Errc::not_found)) {
        result.error = to_code(status.error(), Operation::administer);
        result.message = status.error().message;
      }
      answers.arrived();
    };
    answers.expect();
    session.client().subscription_status({found.topic, static_cast<PartitionIndex>(index), subscription}, on_status);
  }
}

// Topics that are gone, or hidden from this user, are left out.
void describe_all(Gathering<Described>& answers, Described::Group& out, const std::vector<TopicId>& topics) {
  const Session& session = answers.exchange().session();
  out.topics.reserve(topics.size());
  for (const TopicId& id : topics) {
    const FoundTopic found = session.find(id);
    if (!found.topic) continue;
    DescribeShareGroupOffsetsRequest::Topic topic{to_kafka_name(found.topic->name, session.space())};
    topic.partitions.resize(found.topic->partitions);
    std::iota(topic.partitions.begin(), topic.partitions.end(), 0);
    describe_topic(answers, out, found, topic);
  }
}

// For the audit log.
template <typename Request>
std::string summary_of(const Request& request) {
  if (request.topics.empty()) return {};
  const std::size_t others = request.topics.size() - 1;
  return concat("topic ", quote(request.topics.front().name), others > 0 ? concat(" and ", others, " more") : "");
}

// Sends the group `elements`, puts its code for each where `places` says, and audits that as `action`.
template <typename Response, typename Element>
void change(Gathering<Response>& answers, const std::string& group, Call call, std::vector<Element>& elements,
            std::vector<Code*> places, std::string action, std::string detail) {
  if (NullableString fault = share::fault_of_group_id(group)) {
    answers.response() = {Code::invalid_group_id, std::move(fault)};
    return answers.arrived();
  }
  auto on_answer = [&answers, places = std::move(places), group, action = std::move(action),
                    detail = std::move(detail)](share::Outcomes& outcomes) {
    if (outcomes.error != Code::none || std::ranges::count(outcomes.each, Code::none) > 0) {
      answers.exchange().session().audit(action, group, detail, outcomes.error);
    }
    for (std::size_t i = 0; i < outcomes.each.size(); ++i) *places[i] = outcomes.each[i];
    if (outcomes.error != Code::none) answers.response() = {outcomes.error, std::move(outcomes.message)};
    answers.arrived();
  };
  call_group<share::Outcomes>(answers.exchange().session(), group, {call}, std::move(on_answer), elements);
}

}  // namespace

void serve(Exchange& exchange, DescribeShareGroupOffsetsRequest& request) {
  auto& answers = exchange.keep<Gathering<Described>>();
  answers.response().groups.reserve(request.groups.size());
  std::set<std::string_view> seen;  // A group named many times would multiply its partitions.
  for (DescribeShareGroupOffsetsRequest::Group& group : request.groups) {
    if (!group.topics && !seen.insert(group.id).second) continue;
    Described::Group& out = answers.response().groups.emplace_back(Described::Group{group.id});
    out.message = share::fault_of_group_id(group.id);
    if (out.message) {
      out.error = Code::invalid_group_id;
      continue;
    }
    auto on_answer = [&answers, &out, named = std::move(group.topics)](share::TopicList& list) {
      out.error = list.error;
      out.message = std::move(list.message);
      if (!named) {
        describe_all(answers, out, list.topics);
      } else if (list.error == Code::none) {
        out.topics.reserve(named->size());
        for (const auto& topic : *named)
          describe_topic(answers, out, answers.exchange().session().find(topic.name), topic);
      }
      answers.arrived();
    };
    answers.expect();
    call_group<share::TopicList>(exchange.session(), group.id, {Call::list_topics}, std::move(on_answer));
  }
  answers.arrived();
}

void serve(Exchange& exchange, AlterShareGroupOffsetsRequest& request) {
  using Response = AlterShareGroupOffsetsResponse;
  const Session& session = exchange.session();
  auto& answers = exchange.keep<Gathering<Response>>();
  answers.response().topics.reserve(request.topics.size());
  std::vector<share::Position> positions;
  std::vector<Code*> places;
  for (const AlterShareGroupOffsetsRequest::Topic& topic : request.topics) {
    const FoundTopic found = session.if_consumable(session.find(topic.name));
    auto& results = answers.response().topics.emplace_back(Response::Topic{topic.name, id_of(found)}).partitions;
    results.reserve(topic.partitions.size());
    for (const auto& [index, start] : topic.partitions) {
      Code& error = results.emplace_back(Response::Partition{index, found.check(index)}).error;
      if (error != Code::none) continue;
      positions.push_back({found.topic->id, index, start});
      places.push_back(&error);
    }
  }
  change(answers, request.group, Call::move_to, positions, std::move(places), "offsets.reset", summary_of(request));
}

void serve(Exchange& exchange, DeleteShareGroupOffsetsRequest& request) {
  using Response = DeleteShareGroupOffsetsResponse;
  const Session& session = exchange.session();
  auto& answers = exchange.keep<Gathering<Response>>();
  answers.response().topics.reserve(request.topics.size());
  std::vector<TopicId> topics;
  std::vector<Code*> places;
  for (const DeleteShareGroupOffsetsRequest::Topic& topic : request.topics) {
    const FoundTopic found = session.if_consumable(session.find(topic.name));
    Code& error = answers.response().topics.emplace_back(Response::Topic{topic.name, id_of(found), found.error}).error;
    if (!found.topic) continue;
    topics.push_back(found.topic->id);
    places.push_back(&error);
  }
  change(answers, request.group, Call::forget_topics, topics, std::move(places), "offsets.delete", summary_of(request));
}

}  // namespace braid::kafka
