#pragma once
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>

#include "native/acknowledger.h"
#include "native/courier.h"
#include "native/fields.h"
#include "native/link.h"
#include "native/subscribe_request.h"
#include "native/topics.h"

namespace braid::native {

// One consumer id of a connection, from SUBSCRIBE to its close. Any call may end it.
class ConsumerSession {
 public:
  // `on_ended` destroys the session.
  ConsumerSession(Link& link, std::uint64_t id, Task on_ended);

  // False while it opens, seeks, unsubscribes or closes. Only open(), flow() and close() work then.
  bool is_open() const { return state_ == State::open; }

  void open(const Fields& command);
  void flow(std::int64_t permits);
  void acknowledge(const Fields& command);
  void redeliver(const Fields& command);
  void answer_last_id(std::uint64_t request);
  void answer_statistics(std::uint64_t request);
  void seek(std::uint64_t request, const Fields& command);
  void unsubscribe(std::uint64_t request, bool force);
  void close(std::uint64_t request);

 private:
  enum class State : std::uint8_t {
    fresh,
    opening,
    open,
    changing,  // Its own seek or unsubscribe is under way, and will close it in the core.
    closing,
  };
  enum class Asked : std::uint8_t { ack, ack_in_transaction, close, statistics, other };

  // The steps of opening, in order.
  void attach(const TopicPartition& partition);
  void find_position();
  void subscribe(Offset start);
  void on_subscribed(std::unique_ptr<Consumer> consumer, bool compacted);
  void fail_to_open(const Refusal& refusal);

  void deliver(std::span<Delivery> deliveries);
  void acknowledge_in(std::uint64_t transaction, std::optional<std::uint64_t> request, Acknowledger::Verb verb,
                      const std::vector<std::string_view>& ids);

  void on_closed();
  void seek_to(std::uint64_t request, Offset offset);
  void fail_to_change(std::uint64_t request, const Error& error);
  void leave(const Status& synced);
  // Answers the requests that are still waiting, and destroys the session.
  void end();

  SubscriptionRef subscription() const { return {partition_.topic, partition_.index, asked_.subscription}; }

  Link& link_;
  const std::uint64_t id_;
  Task on_ended_;
  State state_ = State::fresh;
  std::uint64_t open_request_ = 0;
  std::map<std::uint64_t, Asked> unanswered_;

  SubscribeRequest asked_;
  Sharing sharing_ = Sharing::exclusive;
  bool shared_ = false;
  std::string name_;
  bool closed_by_core_ = false;
  std::optional<std::uint64_t> epoch_;
  // Permits not yet passed on as credit. Negative while the client owes some.
  std::int64_t permits_ = 0;
  std::int64_t client_permits_ = 0;  // As the client counts them.
  // What was sent since the statistics were last asked for, and when that was.
  Courier::Tally sent_;
  Duration counting_since_{0};

  TopicPartition partition_;
  std::unique_ptr<Reader> reader_;
  std::unique_ptr<Consumer> consumer_;
  std::optional<Acknowledger> acknowledger_;
  std::optional<Courier> courier_;
  Lifetime lifetime_;
};

}  // namespace braid::native
