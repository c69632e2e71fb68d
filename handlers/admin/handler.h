#pragma once
#include "admin/call.h"
#include "admin/cluster_book.h"
#include "admin/own/census.h"
#include "braid/plugin.h"

namespace braid::admin {

// All routes, on one shard.
class AdminHandler final : public Handler {
 public:
  explicit AdminHandler(Broker& broker);

  const Api& api() const { return api_; }

 private:
  ClusterBook clusters_;
  own::Census census_;
  Api api_;
};

}  // namespace braid::admin
