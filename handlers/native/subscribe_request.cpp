#include "native/subscribe_request.h"

#include <algorithm>
#include <array>
#include <limits>

#include "braid/pulsar_names.h"
#include "braid/text.h"

namespace braid::native {
namespace {

using F = field::Subscribe;

constexpr std::size_t kMaxNameBytes = 1024;

struct Type {
  Sharing sharing;
  std::string_view name;
};
// By their number on the wire.
constexpr std::array<Type, 4> kTypes{{{Sharing::exclusive, "Exclusive"},
                                      {Sharing::shared, "Shared"},
                                      {Sharing::failover, "Failover"},
                                      {Sharing::by_key, "Key_Shared"}}};

Status check(const Fields& command) {
  if (command.number(F::kType) >= kTypes.size())
    return unsupported(concat("subscription type ", command.number(F::kType)));
  if (Status named = check_pulsar_subscription_name(command.text(F::kSubscription)); !named) return named;
  if (command.text_or_empty(F::kName).size() > kMaxNameBytes) {
    return Error{Errc::too_large, concat("a consumer's name may have at most ", kMaxNameBytes, " bytes")};
  }
  return {};
}

SubscribeRequest::Start start_of(const Fields& command, Timestamp now) {
  SubscribeRequest::Start start{.offset = command.flag(F::kFromEarliest, false) ? kEarliest : kLatest};
  if (command.flag(F::kDurable, true)) return start;
  if (command.has_text(F::kStartId)) start.id = parse_message_id(command.text(F::kStartId)).entry;
  if (const std::uint64_t seconds = command.number(F::kRollbackSeconds, 0); seconds > 0) {
    start.time = now - static_cast<Timestamp>(std::min(seconds, static_cast<std::uint64_t>(now / 1000))) * 1000;
  }
  return start;
}

// False unless a sticky consumer names slots, and only such as exist.
bool read_key_sharing(const Fields& sharing, ConsumerOptions& options) {
  using K = field::KeySharing;
  constexpr std::uint64_t kSlots = std::numeric_limits<std::uint16_t>::max() + 1;
  options.keeps_key_order = !sharing.flag(K::kOutOfOrder, false);
  if (sharing.number(K::kMode, 0) != K::kSticky) return true;
  for (const std::string_view bytes : sharing.texts(K::kRanges)) {
    const Fields range(bytes);
    const std::uint64_t first = range.number(field::Range::kFirst);
    const std::uint64_t last = range.number(field::Range::kLast);
    if (first > last || last >= kSlots || options.slots.size() == kSlots) return false;
    options.slots.push_back({static_cast<std::uint16_t>(first), static_cast<std::uint16_t>(last)});
  }
  return !options.slots.empty();
}

}  // namespace

std::variant<SubscribeRequest, Refusal> read_subscribe(const Fields& command, Timestamp now) {
  if (const Status valid = check(command); !valid) return refusal_for(valid.error());
  const Result<TopicName> topic = parse_pulsar_name(command.text(F::kTopic), kDefaultNamespace);
  if (!topic) return refusal_for(topic.error());

  SubscribeRequest request{.non_persistent = is_non_persistent(*topic), .schema = schema_in(command, F::kSchema)};
  request.durable = command.flag(F::kDurable, true) && !request.non_persistent;
  request.subscription = concat(request.durable ? "" : kNonDurablePrefix, command.text(F::kSubscription));
  if (!request.non_persistent) request.start = start_of(command, now);

  ConsumerOptions& options = request.options;
  options.sharing = kTypes[command.number(F::kType)].sharing;
  options.name = command.text_or_empty(F::kName);
  // Level 0 comes first.
  options.priority = -std::max(static_cast<std::int32_t>(command.number(F::kPriorityLevel, 0)), 0);
  options.whole_entries = true;
  options.delays = request.is_shared() && !request.non_persistent;
  options.compacted = command.flag(F::kReadCompacted, false);
  if (options.compacted && (request.is_shared() || request.non_persistent)) {
    return Refusal{ServerError::not_allowed,
                   "only Exclusive and Failover consumers of a persistent topic can read it compacted"};
  }
  if (options.sharing == Sharing::by_key && !read_key_sharing(Fields(command.text_or_empty(F::kKeySharing)), options)) {
    return Refusal{ServerError::consumer_assign, "a sticky consumer needs ranges of hashes from 0 to 65535"};
  }
  return request;
}

std::string_view type_name(Sharing sharing) { return std::ranges::find(kTypes, sharing, &Type::sharing)->name; }

}  // namespace braid::native
