#include "kafka/namespace_deletion.h"

#include <list>
#include <utility>

#include "braid/tenancy.h"
#include "kafka/groups/group_calls.h"
#include "kafka/home_call.h"
#include "kafka/share/calls.h"
#include "kafka/share/countdown.h"

namespace braid::kafka {
namespace {

class Deletions final : public Watch {
 public:
  explicit Deletions(Shard& shard)
      : shard_(shard),
        watch_(shard.own_client(shard.broker.default_namespace())
                   ->tenancy()
                   .on_namespace_deletion(
                       [this](const std::string& space, Done<> done) { forget(space, std::move(done)); })) {}

 private:
  struct Job {
    std::unique_ptr<Client> client;
    Status outcome;
  };

  void forget(const std::string& space, Done<> done) {
    const auto job = jobs_.insert(jobs_.end(), Job{shard_.own_client(space)});
    const share::Countdown all([this, job, done = std::move(done)] {
      const Status outcome = job->outcome;
      jobs_.erase(job);
      done(outcome);
    });
    const auto part = [&] {
      return lifetime_.guard([job, counted = all.expect()](const auto& result) {
        if (!result) job->outcome = result.error();
        counted.arrived();
      });
    };
    const auto dissolve = [&](GroupFamily family, std::string_view kind, auto caller) {
      const std::string request = pack(caller);
      for (std::string& group : shard_.directory.list(space, family)) {
        call_home(*job->client, {kind, std::move(group), request, request}, part());
      }
    };
    dissolve(GroupFamily::consumer, kGroupKind, Caller{GroupCall::dissolve});
    dissolve(GroupFamily::share, share::kGroupKind, share::Caller{share::Call::dissolve});
    for (const std::string& group : shard_.group_configs.list(space)) {
      shard_.group_configs.replace(space, group, {}, part());
    }
    shard_.broker.loop().post(lifetime_.guard([all] { all.arrived(); }));
  }

  Shard& shard_;
  std::list<Job> jobs_;
  std::unique_ptr<Watch> watch_;
  Lifetime lifetime_;
};

}  // namespace

std::unique_ptr<Watch> forget_deleted_namespaces(Shard& shard) { return std::make_unique<Deletions>(shard); }

}  // namespace braid::kafka
