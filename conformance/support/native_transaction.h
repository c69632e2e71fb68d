#pragma once
#include "support/native_session.h"

namespace conformance::native {

// Raw, since the C++ and Python clients have no transactions. A step that the broker refuses throws Refused.
class Transaction {
 public:
  explicit Transaction(Millis timeout = Millis{120'000}) {
    reconnect();
    const Fields begun = ask(kNewTxn, number_field(2, timeout.count()) + number_field(3, 0));
    least_ = begun.number_or(2, 0);
    most_ = begun.number_or(3, 0);
  }

  // Finds coordinator 0 as clients do.
  void reconnect() {
    const std::string assignments = "persistent://pulsar/system/transaction_coordinator_assign";
    Session& session = coordinator_.emplace(assignments + "-partition-0");
    if (session.partitions_of(assignments).number_or(1, 0) == 0) throw Failure("a coordinator", "none");
    // It may still be loading.
    wait_until("the coordinator accepts", [&] {
      return !session.call(kCoordinatorConnect, session.request(1) + number_field(2, 0), kCoordinatorConnect + 1)
                  .has(2);
    });
  }

  void add_topic(const std::string& topic) { ask(kAddPartitionToTxn, id(2) + bytes_field(4, topic)); }

  Id send(Session& session, Entry entry) {
    add_topic(session.topic);
    if (session.producer_name.empty()) session.open_producer(number_field(12, 1));
    entry.metadata += id(22);
    entry.command += id(4);
    return session.store(entry);
  }

  // In the subscription "s". `more` are further fields of MessageIdData.
  void acknowledge(Session& session, int consumer, AckType type, const Id& message, const std::string& more = {}) {
    ask(kAddSubscriptionToTxn, id(2) + bytes_field(4, bytes_field(1, session.topic) + bytes_field(2, "s")));
    session.acknowledge(consumer, type, id_field(3, message, more) + id(6));
  }

  void commit() { ask(kEndTxn, id(2) + number_field(4, 0)); }
  void abort() { ask(kEndTxn, id(2) + number_field(4, 1)); }

 private:
  std::string id(int field) const { return number_field(field, least_) + number_field(field + 1, most_); }

  // Each of the coordinator's answers has the type after its request's.
  Fields ask(int type, const std::string& fields) {
    Fields answer = coordinator_->call(type, coordinator_->request(1) + fields, type + 1);
    if (answer.has(4)) throw Session::refusal(answer, 4);
    return answer;
  }

  std::optional<Session> coordinator_;
  std::uint64_t least_ = 0;
  std::uint64_t most_ = 0;
};

}  // namespace conformance::native
