#pragma once
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "amqp/caller.h"
#include "amqp/outbox.h"
#include "amqp/replies.h"
#include "amqp/topology.h"
#include "amqp/wire.h"
#include "braid/broker.h"

namespace braid::amqp {

// What a connection's two ends agreed on.
struct Terms {
  std::uint16_t channel_max = 0;
  std::uint32_t frame_max = 0;
  std::uint16_t heartbeat = 0;  // In seconds.
  std::size_t max_message_bytes = 0;
  std::size_t max_transaction_bytes = 0;
  Duration consumer_timeout{0};
  std::string login;
  bool cancel_notice = false;   // The client understands a basic.cancel from the server.
  bool blocked_notice = false;  // And connection.blocked.
  bool live_prefetch = false;   // A prefetch per consumer also binds those that exist.
};

// A queue as it was when it was looked up.
struct QueueRef {
  Queue queue;
  TopicPtr topic;  // Null if another protocol deleted it, which ends the queue.
};

// What the channels of an open connection share.
struct Session {
  using Fail = Callback<void(const Refusal&, Method cause)>;

  Session(Broker& core, Topology& shard_topology, ReplyDirectory& directory, Transport& way_out, Identity identity,
          Terms agreed, Fail on_failure);

  // No frame is read while work that a method began is under way, so methods take effect in order.
  void pause();
  void resume();

  // Names this connection as the owner of exclusive queues.
  const std::string& address();
  void authorize(Action action, std::string_view kind, std::string_view name);

  Broker& broker;
  Topology& topology;
  ReplyDirectory& replies;
  Transport& transport;
  const Terms terms;
  const Fail fail;  // Closes the connection. The session is destroyed in a later turn.
  const Vhost& vhost;
  // Before the client, so that it closes after the client's last calls.
  std::unique_ptr<Mailbox> mailbox;
  Caller caller;
  Outbox outbox;
  std::optional<Caller> keeper;  // Acts for the broker, once it has had to make the topic of amq.topic.
  ByName<Queue> exclusive_queues;
  std::size_t pauses = 0;
  std::size_t partial_body_bytes = 0;
  std::size_t transaction_bytes = 0;
  bool awaits_reader = false;  // Paused until the client has read what it was sent.
  bool closing = false;        // The client has sent connection.close.
  bool failed = false;
};

// What the parts of one channel share.
class Link {
 public:
  // Below this, a copy is cheaper than sharing a body with the transport.
  static constexpr std::size_t kSharedBodyBytes = 16 << 10;

  // `on_failure` is told of a Refusal. `on_progress` runs when something that a close waits for ends.
  Link(Session& session, std::uint16_t number, Session::Fail on_failure, Task on_progress)
      : session_(session), number_(number), on_failure_(std::move(on_failure)), on_progress_(std::move(on_progress)) {}

  Session& session() const { return session_; }
  std::uint16_t number() const { return number_; }
  // False once the channel was refused: then it sends nothing but close-ok.
  bool live() const { return live_ && !session_.failed; }
  void silence() { live_ = false; }
  void fail(const Refusal& refusal, Method cause) const { on_failure_(refusal, cause); }
  void progress() const { on_progress_(); }

  Frame frame(Method method) const { return {session_.transport.output(), number_, method}; }
  // Sends a body as frames that the client can take. `owner`, if set, keeps it alive without a copy.
  void send_body(std::string_view body, const std::shared_ptr<const void>& owner) const;

  // The method that is being served, which a Refusal names.
  void serve(Method method) { method_ = method; }

  // Makes `next` the completion of a call, and holds the connection's next frame back until it has
  // run. It may throw a Refusal, and is skipped if the channel has failed meanwhile.
  template <typename Next>
  auto then(Next next) {
    session_.pause();
    return lifetime_.guard([this, next = std::move(next), method = method_](auto&&... results) mutable {
      try {
        if (live()) next(std::forward<decltype(results)>(results)...);
      } catch (const Refusal& refusal) {
        fail(refusal, method);
      }
      session_.resume();
    });
  }

  bool transactional() const { return transactional_; }
  void begin_transactions() { transactional_ = true; }
  // Empty unless the channel consumes direct replies.
  const std::string& reply_address() const { return reply_address_; }
  void set_reply_address(std::string address) { reply_address_ = std::move(address); }

  // An empty name stands for the queue that the channel declared last.
  std::string queue_name(std::string_view given) const;
  void remember_queue(std::string name) { last_queue_ = std::move(name); }
  // Refuses a queue that is exclusive to another connection.
  std::optional<QueueRef> find_queue(std::string_view name) const;
  QueueRef require_queue(std::string_view name) const;
  [[noreturn]] void refuse_missing(std::string_view kind, std::string_view name) const;

 private:
  Session& session_;
  std::uint16_t number_;
  Session::Fail on_failure_;
  Task on_progress_;
  bool live_ = true;
  bool transactional_ = false;
  Method method_ = Method::none;
  std::string last_queue_;
  std::string reply_address_;
  Lifetime lifetime_;
};

}  // namespace braid::amqp
