#include "braid/operations.h"
#include "broker/handles.h"

namespace braid::broker {
namespace {

class OperationsHandle final : public Operations {
 public:
  explicit OperationsHandle(std::shared_ptr<ClientCore> core) : core_(std::move(core)) {}

  void users_of(const TopicPtr& topic, Done<TopicUsers> done) override {
    if (const Status allowed = core_->authorize(Action::describe, topic->name); !allowed) {
      return core_->complete(std::move(done), allowed.error());
    }
    auto total = std::make_shared<TopicUsers>();
    Join all(core_->reply<void>(Errc::unavailable, [total, done = std::move(done)](const Status& asked) {
      done(asked ? Result<TopicUsers>(std::move(*total)) : asked.error());
    }));
    for (const TopicUsersSource& source : core_->shard().topic_users_sources) {
      source(core_->identity(), topic, [total, part = all.part()](Result<TopicUsers> users) {
        if (!users) return part(users.error());
        total->writers.insert(total->writers.end(), users->writers.begin(), users->writers.end());
        part({});
      });
    }
  }

 private:
  std::shared_ptr<ClientCore> core_;
};

}  // namespace

std::unique_ptr<Operations> make_operations(std::shared_ptr<ClientCore> core) {
  return std::make_unique<OperationsHandle>(std::move(core));
}

}  // namespace braid::broker
