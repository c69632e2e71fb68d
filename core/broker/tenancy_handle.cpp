#include "braid/tenancy.h"
#include "broker/handles.h"
#include "broker/namespaces.h"

namespace braid::broker {
namespace {

class TenancyHandle final : public Tenancy {
 public:
  explicit TenancyHandle(std::shared_ptr<ClientCore> core) : core_(std::move(core)) {}

  TopicPolicy policy_in_force(const Topic& topic) const override {
    return core_->shard().namespaces->policy_in_force(topic);
  }

 private:
  std::shared_ptr<ClientCore> core_;
};

}  // namespace

std::unique_ptr<Tenancy> make_tenancy(std::shared_ptr<ClientCore> core) {
  return std::make_unique<TenancyHandle>(std::move(core));
}

}  // namespace braid::broker
