#include "kafka/groups/group_source.h"

#include <list>
#include <map>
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
    if (!topic->name.private_to.empty()) return done(TopicUsers{});
    std::vector<GroupName> groups = visible_groups(identity, topic->name);
    if (groups.empty()) return done(TopicUsers{});
    const auto inquiry = inquiries_.insert(inquiries_.end(), {{}, topic->id, std::move(groups), std::move(done)});
    while (!inquiry->unasked.empty() && inquiry->awaited < kGroupsAtOnce) ask_next(inquiry);
  }

 private:
  struct Inquiry {
    std::map<std::string, std::unique_ptr<Client>> clients;  // By namespace.
    TopicId topic;
    std::vector<GroupName> unasked;
    Done<TopicUsers> done;
    std::size_t awaited = 0;
    TopicUsers found;
  };
  using Place = std::list<Inquiry>::iterator;

  // A group of any namespace may read the topic by its full name. Whoever runs the topic or the broker sees them all.
  std::vector<GroupName> visible_groups(const Identity& identity, const TopicName& topic) const {
    std::vector<GroupName> groups = shard_.directory.list_everywhere(GroupFamily::consumer);
    if (groups.empty()) return groups;
    const std::unique_ptr<Client> user = shard_.broker.connect(identity, nullptr);
    if (user->authorize(Action::admin, {"topic", topic.space, topic.local})) return groups;
    if (user->authorize(Action::describe, kWholeBroker)) return groups;
    std::erase_if(groups, [&user](const GroupName& group) {
      return !user->authorize(Action::describe, {kGroupKind, group.space, group.id});
    });
    return groups;
  }

  void ask_next(Place inquiry) {
    const GroupName group = std::move(inquiry->unasked.back());
    inquiry->unasked.pop_back();
    ++inquiry->awaited;
    Caller caller{GroupCall::topic_use};
    const std::string request = pack(caller, inquiry->topic);
    std::unique_ptr<Client>& client = inquiry->clients[group.space];
    if (!client) client = shard_.own_client(group.space);
    call_home(*client, {kGroupKind, group.id, request, request},
              [this, inquiry, group](const Result<std::string>& answer) {
                if (!answer) return finish(inquiry, answer.error());
                take_in(*inquiry, group, *answer);
                --inquiry->awaited;
                if (!inquiry->unasked.empty()) return ask_next(inquiry);
                if (inquiry->awaited == 0) finish(inquiry, std::move(inquiry->found));
              });
  }

  static void take_in(Inquiry& inquiry, const GroupName& name, std::string_view answer) {
    TopicUse use;
    unpack(answer, use);
    if (use.offsets.empty() && use.members.empty()) return;
    TopicGroup group{concat(kReportedGroupPrefix, name.space, '/', name.id)};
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
