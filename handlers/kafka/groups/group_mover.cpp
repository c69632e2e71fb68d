#include <list>
#include <memory>
#include <optional>
#include <utility>

#include "braid/text.h"
#include "kafka/groups/group_calls.h"
#include "kafka/groups/group_source.h"
#include "kafka/home_call.h"

namespace braid::kafka {
namespace {

std::optional<GroupName> parse_reported(std::string_view name) {
  if (!name.starts_with(kReportedGroupPrefix)) return std::nullopt;
  name.remove_prefix(kReportedGroupPrefix.size());
  const std::size_t end = name.find('/', name.find('/') + 1);
  if (end == std::string_view::npos || !is_namespace_name(name.substr(0, end))) return std::nullopt;
  return GroupName{std::string(name.substr(0, end)), std::string(name.substr(end + 1))};
}

Error no_such_group(std::string_view name) { return {Errc::not_found, concat("there is no group ", quote(name))}; }

Status outcome_of(const Result<std::string>& packed, std::string_view name) {
  if (!packed) return packed.error();
  MoveAnswer answer;
  unpack(*packed, answer);
  if (answer.error == Code::none) return {};
  if (answer.error == Code::group_id_not_found) return no_such_group(name);
  return Error{Errc::busy,
               concat("group ", quote(name), " has ", answer.members, answer.members == 1 ? " member" : " members",
                      ", which would commit over the new offsets. Stop them first, or use force to make "
                      "them start again from there.")};
}

class GroupMover {
 public:
  explicit GroupMover(Shard& shard) : shard_(shard) {}

  void operator()(Identity identity, const Reposition& move, Done<> done) {
    const std::optional<GroupName> group = parse_reported(move.name);
    if (!group || !move.topic->name.private_to.empty()) {
      return shard_.broker.loop().post([done = std::move(done), error = no_such_group(move.name)] { done(error); });
    }
    Caller caller{GroupCall::move};
    MoveCall call{.topic = move.topic->id, .force = move.force};
    for (const auto& [partition, offset] : move.offsets) {
      call.offsets.push_back({{move.topic->id, static_cast<std::int32_t>(partition)}, offset});
    }
    const std::string request = pack(caller, call);
    // As the operator, who needs the same right to the group as for a commit.
    identity.space = group->space;
    const auto client = clients_.insert(clients_.end(), shard_.broker.connect(std::move(identity), nullptr));
    call_home(**client, {kGroupKind, group->id, request, request},
              [this, client, name = move.name, done = std::move(done)](const Result<std::string>& answer) mutable {
                const Status outcome = outcome_of(answer, name);
                const Done<> finish = std::move(done);
                clients_.erase(client);
                finish(outcome);
              });
  }

 private:
  Shard& shard_;
  std::list<std::unique_ptr<Client>> clients_;
};

}  // namespace

OperatorHooks::GroupMover make_group_mover(Shard& shard) { return GroupMover(shard); }

}  // namespace braid::kafka
