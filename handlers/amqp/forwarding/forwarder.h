#pragma once
#include <cstddef>
#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "amqp/caller.h"
#include "amqp/definitions.h"
#include "braid/formats.h"
#include "braid/metrics.h"

namespace braid::amqp {

// Turns the records of a subscription into copies in other topics, in order, and once each across crashes and moves.
// A record is acknowledged when its copies are stored. Each copy has a token, which keeps a second attempt
// from being stored, and is spent when the acknowledgement is durable.
class Forwarder {
 public:
  struct Options {
    Identity identity;        // With whose rights it reads and writes.
    std::string producer;     // Whose tokens these are. Stored.
    std::string description;  // For the log.
    // Wait until the subscription is saved, so that no crash can take back a delivery whose copy exists.
    bool saves_first = false;
    bool starts_paused = false;  // Takes no record until resume().
  };

  Forwarder(const Forwarder&) = delete;
  Forwarder& operator=(const Forwarder&) = delete;
  virtual ~Forwarder() = default;

  // Forwards records that no subscription holds. `name` is the same for each attempt. `reply` is dropped if this
  // one fails. It is for the callers to limit how much they have under way.
  void inject(const TopicId& name, EntryPtr entry, Reply reply);

 protected:
  Forwarder(Broker& broker, Options options);

  // Joins the subscription. Runs again after each failure.
  virtual void subscribe(ConsumerOptions options, Done<std::unique_ptr<Consumer>> done) = 0;
  // Calls copy() for each target, or else pause(), to get the record again after resume(). May throw a Refusal.
  virtual void forward(const Record& record, const Delivery& delivery) = 0;
  // Whether a copy that a full queue refuses is offered again, rather than given up.
  virtual bool insists() const { return false; }
  // So many more records are acknowledged.
  virtual void on_forwarded(std::int64_t /*records*/) {}
  // Another attempt follows by itself.
  virtual void on_failed(const Error& /*error*/) {}

  void start();
  void pause() { paused_ = true; }
  void resume();
  // What was not acknowledged comes again.
  void start_over(const Error& error);

  // `target` tells the copies of one record apart. No filter matches a `bridged` copy.
  void copy(const Record& record, const TopicPtr& topic, std::int64_t target, bool bridged = false);
  void copy(const Record& record, const Queue& queue, bool bridged);

  Caller& caller() { return caller_; }
  // Acts for the broker, on the topics that are its own means.
  Caller& keeper();
  Broker& broker() const { return broker_; }
  void count_dropped(Drop reason, std::int64_t messages = 1) { broker_.metrics().count_dropped(reason, messages); }
  Loop& loop() { return loop_; }
  void warn(std::string_view what, std::string_view why) const;

 private:
  struct Job {
    Delivery delivery;  // Without a topic if it was injected.
    PartitionId source;
    Reply reply;
    std::size_t bytes = 0;     // The memory that it holds until it is copied.
    std::uint64_t number = 0;  // It waits until saved_ has reached this.
    std::uint64_t serial = 0;
    Offset next = 0;
    Ticket last_ticket = 0;
    std::vector<Token> tokens;
  };

  // For a queue that dead-letters what it refuses.
  struct KeptCopy {
    Ticket ticket = 0;
    Queue queue;
    Batch record;
    Token token;
    std::uint64_t job = 0;  // Its serial.
  };

  // A job waits for the dead letters of its refused copies. It stands aside meanwhile, since those may come back to
  // this forwarder as later jobs.
  struct Detour {
    std::size_t letters = 0;
    std::optional<Job> job;  // Once it waits for nothing else.
  };

  void open_publisher();
  void on_deliveries(std::span<Delivery> deliveries);
  void advance();
  bool copy_job(Job& job);
  void on_settled(Ticket last, const Status& outcome);
  void begin_detour(const KeptCopy& refused);
  void land_jobs();
  void grant_credit();

  const Options options_;
  Broker& broker_;
  Loop& loop_;
  Caller caller_;
  std::optional<Caller> keeper_;
  std::unique_ptr<Publisher> publisher_;
  std::unique_ptr<Consumer> consumer_;
  bool paused_;

  std::deque<Job> waiting_;  // To be copied; the first perhaps in part.
  std::deque<Job> flying_;   // Their copies are on the way to disk.
  std::deque<KeptCopy> kept_;
  std::map<std::uint64_t, Detour> detours_;  // By the job's serial.
  RecordsPtr decoded_;                       // The last entry, which the next job may share.
  std::uint64_t last_serial_ = 0;
  std::uint64_t received_ = 0;
  std::uint64_t saved_ = 0;
  Ticket issued_ = 0;
  Ticket settled_ = 0;

  std::int64_t credit_ = 0;
  std::int64_t credit_step_;
  std::int64_t held_records_ = 0;
  std::size_t waiting_bytes_ = 0;
  std::size_t flying_bytes_ = 0;  // Copied since all was last settled.

  std::size_t detour_bytes_ = 0;
  Duration retry_delay_;
  std::unique_ptr<Timer> restart_;
  Lifetime attempt_;
};

}  // namespace braid::amqp
