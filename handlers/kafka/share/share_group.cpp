#include "kafka/share/share_group.h"

#include <algorithm>
#include <deque>
#include <optional>
#include <utility>

#include "braid/logging.h"
#include "kafka/share/members.h"
#include "kafka/share/positions.h"

namespace braid::kafka::share {
namespace {

constexpr Duration kRetryDelay = std::chrono::seconds(5);

class ShareGroup final : public Home {
 public:
  ShareGroup(Shard& shard, HomeContext& context)
      : group_(shard, context), timer_(shard.broker.loop().make_timer([this] {
          armed_for_ = kNever;
          proceed();
        })) {
    if (members_.exists()) wake_at(group_.now());
  }

  void on_call(std::string_view call, Reply reply) override {
    calls_.push_back({std::string(call), std::move(reply)});
    proceed();
  }

 private:
  struct Pending {
    std::string bytes;
    Reply reply;
    std::optional<std::string> answer;
  };

  void proceed() {
    while (!busy_) {
      if (unfinished() && (!calls_.empty() || retry_at_ <= group_.now())) return finish();
      if (calls_.empty()) return rest();
      if (!calls_.front().answer) {
        dispatch(calls_.front().bytes);
        continue;
      }
      group_.table().commit([call = std::move(calls_.front())]() mutable { call.reply(std::move(*call.answer)); });
      calls_.pop_front();
    }
  }

  // Answers the first call, or starts what must happen before that.
  void dispatch(std::string_view bytes) {
    Caller caller;
    unpack(bytes, caller);
    switch (caller.call) {
      case Call::heartbeat:
        return heartbeat(caller, request_in<ShareGroupHeartbeatRequest>(bytes));
      case Call::describe:
        if (!members_.exists()) return answer(not_found<ShareGroupDescribeResponse::Group>());
        return answer(members_.describe(request_in<bool>(bytes)));
      case Call::remove:
        return answer(remove(caller));
      case Call::list_topics:
        return answer(TopicList{.topics = positions_.topics()});
      case Call::start_at:
      case Call::move_to:
        return place(caller, request_in<std::vector<Position>>(bytes));
      case Call::forget_topics:
        return answer(forget_topics(caller, request_in<std::vector<TopicId>>(bytes)));
      case Call::follow_configs:
        return follow_configs();
      case Call::dissolve:
        members_.remove_all();
        if (members_.exists()) start_dying();
        return answer(Outcomes());
    }
    calls_.front().reply(Error{Errc::unsupported, "the share group does not know this call"});
    calls_.pop_front();
  }

  void heartbeat(const Caller& caller, ShareGroupHeartbeatRequest request) {
    if (members_.exists()) return answer(members_.heartbeat(caller, request));
    if (request.epoch == ShareGroupHeartbeatRequest::kJoin && !taken()) return members_.note_use();
    answer(not_found<ShareGroupHeartbeatResponse>());
  }

  void place(const Caller& caller, std::vector<Position> positions) {
    const bool moving = caller.call == Call::move_to;
    if (!members_.exists()) return moving && !taken() ? members_.note_use() : answer(not_found<Outcomes>());
    if (moving && !members_.empty()) return answer(not_empty());
    if (moving) members_.note_use();
    busy_ = true;
    positions_.place(caller.user, std::move(positions), moving, [this](std::vector<Code> codes) {
      busy_ = false;
      answer(Outcomes{.each = std::move(codes)});
      proceed();
    });
  }

  void follow_configs() {
    busy_ = true;
    // Through a commit, so that the answer comes in a later turn even if there is no position.
    positions_.set_rules([this] {
      group_.table().commit([this] {
        busy_ = false;
        answer(Outcomes());
        proceed();
      });
    });
  }

  Outcomes forget_topics(const Caller& caller, const std::vector<TopicId>& topics) {
    if (!members_.exists()) return not_found<Outcomes>();
    if (!members_.empty()) return not_empty();
    Outcomes outcomes;
    for (const TopicId& topic : topics) {
      const bool known = positions_.condemn(caller.user, topic) || caller.repeat;
      outcomes.each.push_back(known ? Code::none : Code::unknown_topic_or_partition);
    }
    return outcomes;
  }

  Outcomes remove(const Caller& caller) {
    if (!members_.exists()) return caller.repeat ? Outcomes() : not_found<Outcomes>();
    if (!members_.empty()) return not_empty();
    start_dying();
    return {};
  }

  void start_dying() {
    members_.start_dying();
    positions_.condemn_all();
  }

  void rest() {
    if (!members_.exists()) return group_.home().retire();
    if (unfinished()) return wake_at(retry_at_);
    members_.expire();
    if (!members_.empty()) return wake_at(members_.next_deadline());
    const Timestamp forget_at = members_.last_used() + group_.shard().options.offsets_retention.count();
    if (forget_at > group_.now()) return wake_at(forget_at);
    start_dying();
    finish();
  }

  void wake_at(Timestamp time) {
    if (time >= armed_for_) return;
    armed_for_ = time;
    timer_->arm(Duration(std::max<Timestamp>(time - group_.now(), 0)));
  }

  // The Table says what is to be, and the subscriptions and the directory follow, also after a crash.
  bool unfinished() const { return members_.dying() || positions_.has_condemned() || (members_.exists() && !listed()); }

  void finish() {
    busy_ = true;
    group_.table().commit([this] {
      positions_.purge([this](const Status& purged) { purged ? update_directory() : on_finished(purged); });
    });
  }

  void update_directory() {
    const bool wanted = !members_.dying();
    if (wanted == listed()) return on_finished({});
    auto on_set = [this](const Status& set) {
      // A consumer group was quicker to take the id. The call that made this one is still to be served.
      if (set.is(Errc::conflict) && !listed()) members_.erase_group();
      on_finished(set.is(Errc::conflict) ? Status() : set);
    };
    group_.shard().directory.set(group_.space(), group_.id(), GroupFamily::share, wanted, lifetime_.guard(on_set));
  }

  void on_finished(const Status& finished) {
    busy_ = false;
    if (finished && members_.dying()) members_.erase_group();
    if (!finished) {
      write_log(LogLevel::warning,
                concat("share group ", quote(group_.id()), " in ", quote(group_.space()),
                       " could not finish a change, and will try again: ", finished.error().message));
      retry_at_ = group_.now() + kRetryDelay.count();
      for (const Pending& call : std::exchange(calls_, {})) call.reply(finished.error());
    }
    proceed();
  }

  std::optional<GroupFamily> family() const { return group_.shard().directory.find(group_.space(), group_.id()); }
  bool listed() const { return family() == GroupFamily::share; }
  bool taken() const { return family() == GroupFamily::consumer; }

  template <typename Request>
  static Request request_in(std::string_view bytes) {
    Caller caller;
    Request request{};
    unpack(bytes, caller, request);
    return request;
  }

  template <typename Answer>
  void answer(Answer value) {
    calls_.front().answer = pack(value);
  }

  template <typename Answer>
  Answer not_found() const {
    return {Code::group_id_not_found,
            concat("group ", quote(group_.id()), taken() ? " is not a share group" : " does not exist")};
  }

  static Outcomes not_empty() { return {Code::non_empty_group, "the group has members"}; }

  GroupContext group_;
  Members members_{group_};
  Positions positions_{group_};
  std::deque<Pending> calls_;
  bool busy_ = false;
  Timestamp retry_at_ = 0;
  Timestamp armed_for_ = kNever;
  std::unique_ptr<Timer> timer_;
  Lifetime lifetime_;
};

}  // namespace

std::unique_ptr<Home> make_share_group(Shard& shard, HomeContext& context) {
  return std::make_unique<ShareGroup>(shard, context);
}

}  // namespace braid::kafka::share
