#pragma once
#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include "braid/client.h"
#include "braid/transport.h"
#include "kafka/codes.h"
#include "kafka/shard.h"

namespace braid::kafka {

// A topic, or why there is none.
struct FoundTopic {
  TopicPtr topic;
  Code error = Code::none;

  // Why a request cannot use this partition. A `leader_epoch` of -1 is not checked.
  Code check(std::int32_t partition, std::int32_t leader_epoch = -1) const;
};

struct PendingRead;
class ShareSessions;
struct TopicRules;

// The broker as one connection's requests see it.
class Session {
 public:
  Session(Shard& shard, Transport& transport, Identity identity);

  Shard& shard() const { return shard_; }
  Client& client() const { return *client_; }
  const Transport& transport() const { return transport_; }
  const std::string& space() const { return client_->identity().space; }

  // Acts with the broker's own rights, so the user's must be checked first.
  Client& own_client();
  // Runs `task` in a later turn, unless the session has ended.
  void post(Task task) const;
  // For groups of every type.
  Status authorize_group(Action action, std::string_view group) const;
  // `name` is a group's or a transactional id.
  void audit(std::string action, std::string_view name, std::string detail, Code outcome) const;

  FoundTopic find(std::string_view name) const;
  FoundTopic find(const TopicId& id) const;
  // Changing a group's position takes the right to read too, as it says how far someone has read.
  FoundTopic if_consumable(FoundTopic found) const;

  // Handles are kept for later requests.
  Result<Producer*> producer(const TopicPtr& topic, std::int32_t partition);
  Result<Reader*> reader(const TopicPtr& topic, std::int32_t partition);
  // Parsed once for each version of a topic. The result lasts until the next call.
  const TopicRules& rules(const TopicPtr& topic);
  // Lets go of those of deleted topics. No request may be in progress.
  void prune_handles();

  // Reads that a rate held back for longer than their Fetch could wait. The next Fetch takes them over.
  std::map<PartitionId, std::shared_ptr<PendingRead>>& parked_reads() { return parked_reads_; }
  // Null until the first ShareFetch.
  std::shared_ptr<ShareSessions>& share_sessions() { return share_sessions_; }

 private:
  static constexpr std::size_t kFewHandles = 64;

  Shard& shard_;
  Transport& transport_;
  std::unique_ptr<Client> client_;
  std::unique_ptr<Client> own_client_;
  std::map<PartitionId, std::unique_ptr<Producer>> producers_;
  std::map<PartitionId, std::unique_ptr<Reader>> readers_;
  std::map<TopicId, std::pair<TopicPtr, std::shared_ptr<const TopicRules>>> rules_;
  std::map<PartitionId, std::shared_ptr<PendingRead>> parked_reads_;
  std::shared_ptr<ShareSessions> share_sessions_;
  std::size_t prune_at_ = kFewHandles;
  Lifetime lifetime_;
};

}  // namespace braid::kafka
