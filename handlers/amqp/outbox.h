#pragma once
#include <cstdint>
#include <deque>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "amqp/caller.h"
#include "amqp/owners.h"
#include "amqp/replies.h"
#include "amqp/vhost.h"
#include "braid/client.h"

namespace braid::amqp {

// Where a message goes. A copy stays valid whatever happens to the topology.
struct Destinations {
  struct Target {
    TopicPtr topic;
    // Set only for a stream, and for a queue that dead-letters what it refuses.
    std::shared_ptr<const Queue> special;
  };

  std::vector<Target> queues;
  std::vector<Exchange> delaying;
  TopicPtr delay_topic;  // Null if there is none yet, and then the message cannot be stored.
  TopicPtr bridge_topic;
  std::string subject;                 // In the bridge topic.
  std::vector<std::string> mailboxes;  // Of those who wait for a direct reply.
  bool routed = false;                 // As `mandatory` means it.
};

// Routes and stores the publishes of one connection, and reports their outcomes in order.
//
// What it looks up holds for a batch: the bytes of one read, during which nothing else runs on the
// shard. So a run of like messages is routed and authorised once.
class Outbox {
 public:
  // A channel. It must stay until all its messages are settled, or as long as the outbox.
  class Sender {
   public:
    virtual ~Sender() = default;
    // The outcome of its next `messages`.
    virtual void on_settled(std::uint64_t messages, const Status& outcome) = 0;
  };

  Outbox(Broker& broker, Caller& caller, Transport& transport, const Vhost& vhost, const ReplyDirectory& replies);
  ~Outbox();

  // Whether the topic that stores publishes to amq.topic exists. If not, they reach queues only.
  bool has_bridge_topic();
  // Throws a Refusal if the message may not go there. The result holds until the next call or the batch's end.
  const Destinations& route(std::string_view exchange, std::span<const std::string_view> keys, const Record& record);
  // A message that is stored nowhere is settled only by end_batch(), or after the one before it.
  void store(Sender& sender, const Destinations& to, Record& record);
  // Whether the batch has multiplied so far that it should end before the next frame.
  bool batch_is_full() const { return copied_bytes_ > kMostCopiedBytes; }
  void end_batch();
  bool idle() const { return runs_.empty(); }

 private:
  static constexpr std::size_t kMostCopiedBytes = std::size_t{32} << 20;

  // Consecutive messages of one sender that take the same number of tickets each.
  struct Run {
    Sender* sender = nullptr;
    std::uint64_t width = 0;
    std::uint64_t messages = 0;
  };

  struct Recent {
    const Queue* queue = nullptr;
    Destinations::Target target;  // Its topic is null if that was deleted from under the queue.
  };

  // A message that is dead-lettered if its queue turns out to be full.
  struct Refusable {
    Ticket ticket = 0;
    std::shared_ptr<const Queue> queue;
    Batch copy;
  };

  // An outcome that the senders hear of once the dead letters of its refused messages are stored.
  struct Report {
    std::uint64_t tickets = 0;
    Status outcome;
    std::size_t letters = 0;
  };

  void select_exchange(std::string_view name);
  void select_targets(std::span<const std::string_view> keys, const Record& record);
  void select_requesters(std::span<const std::string_view> keys);
  void select_bridge(std::string_view key, const Record& record);
  const Destinations::Target& target_of(const Queue& queue);
  Ticket enqueue(const Destinations& to, const Destinations::Target& target, const Record& record);
  void store_special(const Destinations& to, const Destinations::Target& target, Record record);
  void on_settled(Ticket first, Ticket last, const Status& outcome);
  void dead_letter(const Refusable& refused, Report& report);
  void pass_reports_on();
  void settle(std::uint64_t tickets, const Status& outcome);

  Broker& broker_;
  Caller& caller_;
  Client& client_;
  Transport& transport_;
  const Vhost& vhost_;
  const ReplyDirectory& replies_;
  Owners owners_;
  std::unique_ptr<Publisher> publisher_;
  std::deque<Run> runs_;
  std::uint64_t partial_tickets_ = 0;  // Of the first message of the first run.
  Status partial_outcome_;
  std::deque<Refusable> refusable_;
  std::deque<Report> reports_;
  std::size_t letter_bytes_ = 0;  // Of the dead letters under way.
  bool paused_ = false;           // Until those are stored.

  std::size_t copied_bytes_ = 0;  // Of the batch's messages with several targets.
  const Exchange* exchange_ = nullptr;
  bool targets_reusable_ = false;
  std::string targets_key_;
  Destinations to_;
  std::vector<Recent> recent_;  // By a hash of the queue's id.
  std::vector<Recent*> recent_in_use_;
  TopicPtr bridge_topic_;
  Route route_;
  std::string scratch_;
};

}  // namespace braid::amqp
