#pragma once
#include <cstdint>
#include <list>
#include <memory>
#include <string>
#include <vector>

#include "braid/client.h"
#include "braid/transport.h"
#include "broker/partition_host.h"
#include "broker/registrar.h"
#include "broker/shard.h"
#include "broker/throttle.h"

namespace braid::broker {

class Presence;

// What a Client and its handles share: who is acting, and the one ordered way to the owners. It
// lives until the last of their requests is on its way.
class ClientCore : public std::enable_shared_from_this<ClientCore> {
 public:
  ClientCore(Shard& shard, Use use, Identity identity, Transport* transport);
  ~ClientCore();

  Shard& shard() const { return shard_; }
  const Use& use() const { return use_; }
  const Identity& identity() const { return identity_; }

  // These two are null without a transport, and once it is closed.
  Transport* transport() const { return transport_; }
  Presence* presence() const { return presence_.get(); }
  // Empty without a transport.
  std::string peer_address() const;

  // False once the node is gone: the shard must not be touched then.
  bool has_node() const { return path_->shard != nullptr; }
  bool closed() const { return closed_; }
  void close();

  // For choosing what to show. A refusal by authorize() is counted.
  bool allows(Action action, const Resource& resource) const;
  bool allows(Action action, const TopicName& topic) const;
  Status authorize(Action action, const Resource& resource) const;
  // To produce or consume, it also takes a seat in the topic's namespace.
  Status authorize(Action action, const TopicName& topic) const;
  Status authorize_quota_change() const;
  bool restricts_subjects() const;
  // Checks the subject that filters would match the record by.
  Status authorize_subject(const Topic& topic, const Record& record) const;

  // Writes the outcome to the audit log, or that it is unknown if the client does not stay for it.
  template <typename T>
  Done<T> audited(std::string action, std::string space, std::string name, std::string detail, Done<T> done) const {
    return [write = audit_line(std::move(action), std::move(space), std::move(name), std::move(detail)),
            done = std::move(done)](Result<T> result) {
      write(result ? Status() : result.error());
      done(std::move(result));
    };
  }
  // The same, but not for a private topic, which no operator would miss.
  template <typename T>
  Done<T> audited(std::string action, const TopicName& topic, std::string detail, Done<T> done) const {
    if (!topic.private_to.empty() && topic.private_to == use_.handler) return done;
    return audited(std::move(action), topic.space, topic.local, std::move(detail), std::move(done));
  }

  // Keeps `done` from running once the client is closed.
  template <typename T>
  Done<T> while_open(Done<T> done) {
    return [self = shared_from_this(), done = std::move(done)](Result<T> result) {
      if (!self->closed_) done(std::move(result));
    };
  }
  // The same, and callable from any shard.
  template <typename T>
  Done<T> reply(Errc if_dropped, Done<T> done) {
    return shard_.reply<T>(if_dropped, while_open<T>(std::move(done)));
  }
  template <typename T>
  void complete(Done<T> done, std::type_identity_t<Result<T>> result) {
    reply<T>(Errc::unavailable, std::move(done))(std::move(result));
  }

  // These reach their owners in call order. record_use() holds back all later ones until the topic
  // durably names this handler as a user, since retention and deletion depend on that.
  void record_use(const TopicId& topic, bool writes_subjects = false);
  void send(const PartitionId& partition, PartitionTask task);
  void send_to_slot(Slot slot, ShardTask task);
  void send_to_shard(std::size_t shard, ShardTask task);
  void send_to_registrar(Callback<void(Registrar&)> task);

  // `flush` runs at the end of the turn, or before the client's next call if that is sooner.
  void flush_later(Task flush);
  void flush();

  // Bytes on their way to disk. Too many stop the transport from reading.
  void charge(std::size_t bytes);
  void discharge(std::size_t bytes);
  // Each lasts until the task that it gives has run. The first holds back every later request.
  Task hold_requests();
  Task pause_reading();
  Throttle& throttle() { return throttle_; }
  Throttling throttling() const { return throttle_.left(); }

  ProtocolCounts& counts() const { return counts_; }
  void count_in(Traffic::Amount amount);
  void count_out(Traffic::Amount amount);

  bool congested() const { return transport_ != nullptr && transport_->congested(); }
  void when_drained(Task task) { transport_->when_drained(std::move(task)); }

 private:
  Callback<void(const Status&)> audit_line(std::string action, std::string space, std::string name,
                                           std::string detail) const;
  Error refusal(Action action, const Resource& resource) const;
  void in_order(Task send);
  void open_gate();

  Shard& shard_;
  std::shared_ptr<ReturnPath> path_;
  Use use_;
  Identity identity_;
  Transport* transport_;
  bool closed_ = false;
  ProtocolCounts& counts_;
  Throttle throttle_{*this};
  std::unique_ptr<Presence> presence_;

  std::vector<std::pair<TopicId, bool>> uses_under_way_;
  std::list<Task> held_back_;  // An empty one is a hold.
  std::vector<Task> flushes_;
  std::size_t charged_ = 0;
  bool paused_ = false;  // For the charge.
  int pauses_ = 0;       // For rates.
};

}  // namespace braid::broker
