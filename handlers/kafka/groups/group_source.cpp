#include "kafka/groups/group_source.h"

#include <list>
#include <memory>
#include <utility>

#include "braid/text.h"
#include "kafka/groups/group_calls.h"
#include "kafka/home_call.h"

namespace braid::kafka {
namespace {

constexpr std::size_t kGroupsAtOnce = 64;

// Nothing lists the groups of a topic, so each is asked.
class GroupSource {
 public:
  explicit GroupSource(Shard& shard) : shard_(shard) {}

  void operator()(const Identity& identity, const TopicPtr& topic, Done<TopicUsers> done) {
    // Every connection's groups are in this namespace, whichever topics they read.
    const std::string& space = shard_.broker.default_namespace();
    std::vector<std::string> groups = shard_.directory.list(space, GroupFamily::consumer);
    if (groups.empty() || !topic->name.private_to.empty()) return done(TopicUsers{});
    const auto inquiry = inquiries_.insert(inquiries_.end(), {shard_.broker.connect({identity.user, space}, nullptr),
                                                              topic->id, std::move(groups), std::move(done)});
    while (!inquiry->unasked.empty() && inquiry->awaited < kGroupsAtOnce) ask_next(inquiry);
  }

 private:
  struct Inquiry {
    std::unique_ptr<Client> client;
    TopicId topic;
    std::vector<std::string> unasked;
    Done<TopicUsers> done;
    std::size_t awaited = 0;
    TopicUsers found;
  };
  using Place = std::list<Inquiry>::iterator;

  void ask_next(Place inquiry) {
    const std::string group = std::move(inquiry->unasked.back());
    inquiry->unasked.pop_back();
    ++inquiry->awaited;
    Caller caller{GroupCall::topic_use};
    const std::string request = pack(caller, inquiry->topic);
    call_home(*inquiry->client, {kGroupKind, group, request, request},
              [this, inquiry, group](const Result<std::string>& answer) {
                if (!answer && !answer.is(Errc::denied)) return finish(inquiry, answer.error());
                if (answer) take_in(*inquiry, group, *answer);
                --inquiry->awaited;
                if (!inquiry->unasked.empty()) return ask_next(inquiry);
                if (inquiry->awaited == 0) finish(inquiry, std::move(inquiry->found));
              });
  }

  static void take_in(Inquiry& inquiry, const std::string& name, std::string_view answer) {
    TopicUse use;
    unpack(answer, use);
    if (use.offsets.empty() && use.members.empty()) return;
    TopicGroup group{concat("kafka-group://", inquiry.client->identity().space, '/', name)};
    for (const CommittedOffset& committed : use.offsets) {
      if (committed.offset >= 0) group.positions[committed.partition.index] = committed.offset;
    }
    for (TopicUse::Member& member : use.members) {
      if (member.client_host.starts_with('/')) member.client_host.erase(0, 1);
      group.members.push_back({std::move(member.client_id), "kafka", std::move(member.client_host)});
    }
    inquiry.found.groups.push_back(std::move(group));
  }

  void finish(Place inquiry, Result<TopicUsers> outcome) {
    const Done<TopicUsers> done = std::move(inquiry->done);
    inquiries_.erase(inquiry);
    done(std::move(outcome));
  }

  Shard& shard_;
  std::list<Inquiry> inquiries_;
};

}  // namespace

TopicUsersSource make_group_source(Shard& shard) { return GroupSource(shard); }

}  // namespace braid::kafka
