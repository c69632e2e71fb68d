#pragma once
#include <optional>
#include <string>
#include <variant>

#include "native/fields.h"
#include "native/replies.h"
#include "native/schemas.h"

namespace braid::native {

// What a SUBSCRIBE asks for.
struct SubscribeRequest {
  // Where a new subscription starts: at the first of these that is set.
  struct Start {
    std::optional<Timestamp> time;
    std::optional<EntryId> id;
    Offset offset = kLatest;
  };

  std::string subscription;  // The core's name for it.
  bool durable = true;
  bool non_persistent = false;
  Start start;
  std::optional<PulsarSchema> schema;
  ConsumerOptions options;  // Without its callbacks.

  bool is_shared() const { return options.sharing == Sharing::shared || options.sharing == Sharing::by_key; }
};

std::variant<SubscribeRequest, Refusal> read_subscribe(const Fields& command, Timestamp now);

// In Pulsar's words.
std::string_view type_name(Sharing sharing);

}  // namespace braid::native
