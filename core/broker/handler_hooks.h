#pragma once
#include <utility>

#include "braid/operations.h"

namespace braid::broker {

// What one handler has added to Operations on one shard.
struct HandlerHooks final : OperatorHooks {
  void set_viewer(Viewer added) override { viewer = std::move(added); }
  void set_group_mover(GroupMover added) override { group_mover = std::move(added); }

  Viewer viewer;
  GroupMover group_mover;
};

}  // namespace braid::broker
