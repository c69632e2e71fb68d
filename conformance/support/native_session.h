#pragma once
#include <deque>
#include <optional>

#include "support/failure.h"
#include "support/native.h"
#include "support/native_entries.h"

namespace conformance::native {

enum SubscriptionType { kExclusive = 0, kShared = 1, kFailover = 2, kKeyShared = 3 };
enum AckType { kIndividual = 0, kCumulative = 1 };

struct Subscribing {
  SubscriptionType type = kExclusive;
  std::string name = "s";
  std::string consumer_name;  // By default, "consumer ID".
  bool from_start = true;
  int permits = 0;   // Given once it has succeeded.
  std::string more;  // Further fields of CommandSubscribe.
};

// A raw connection that has looked its topic up. Its producer has id 1. An ERROR that no call expects throws Refused.
class Session {
 public:
  explicit Session(const std::string& name = fresh_topic(), std::string_view features = {})
      : topic(full_name(name)), socket(connect_raw(features)) {
    lookup = look_up(topic);
  }

  std::string request(int field) { return number_field(field, ++requests); }
  void tell(int type, const std::string& command) { socket.send(frame(type, command)); }

  Fields call(int type, const std::string& command, int answer) {
    tell(type, command);
    return next(answer).command;
  }

  // The oldest frame not yet taken, but for pings.
  Frame next() {
    if (passed_over_.empty()) return read();
    Frame oldest = std::move(passed_over_.front());
    passed_over_.pop_front();
    return oldest;
  }

  // The oldest of that type. Others are kept for later.
  Frame next(int type) {
    if (const auto kept = find(type); kept != passed_over_.end()) {
      Frame found = std::move(*kept);
      passed_over_.erase(kept);
      return found;
    }
    for (Frame got = read();; got = read()) {
      if (got.type == type) return got;
      if (got.type == kError) throw refusal(got.command, 2);
      if (got.type == kSendError) throw refusal(got.command, 3);
      passed_over_.push_back(std::move(got));
    }
  }

  // Whether no frame of that type has come, or comes before the connection falls silent.
  bool gets_no(int type) {
    while (find(type) == passed_over_.end()) {
      if (socket.stays_silent()) return true;
      if (std::optional<Frame> got = read_one()) passed_over_.push_back(std::move(*got));
    }
    return false;
  }

  // How many frames of that type have come before the latest one taken.
  std::size_t passed_over(int type) const { return std::ranges::count(passed_over_, type, &Frame::type); }

  Fields look_up(const std::string& name) { return call(kLookup, bytes_field(1, name) + request(2), kLookupResponse); }

  Fields partitions_of(const std::string& name, const std::string& more = {}) {
    return call(kPartitionedMetadata, bytes_field(1, name) + request(2) + more, kPartitionedMetadataResponse);
  }

  // `more` are further fields of CommandProducer.
  Fields open_producer(const std::string& more = {}) {
    Fields success =
        call(kProducer, concat(bytes_field(1, topic), number_field(2, 1), request(3), more), kProducerSuccess);
    producer_name = success.bytes(2);
    return success;
  }

  void close_producer() { call(kCloseProducer, number_field(1, 1) + request(2), kSuccess); }

  // Does not wait for the receipt.
  void post(const Entry& entry, std::uint64_t sequence) {
    if (producer_name.empty()) open_producer();
    socket.send(send_frame(entry, sequence, producer_name));
  }

  void post(const Entry& entry) { post(entry, std::exchange(next_sequence, next_sequence + entry.count())); }
  Id receipt() { return id_in(next(kSendReceipt).command, 3); }

  Id store(const Entry& entry) {
    post(entry);
    return receipt();
  }

  Id send(const std::string& value, int batched = 0) { return store({value, batched}); }

  // Sends all the chunks before it waits for any receipt.
  std::vector<Id> send_chunks(const std::vector<Entry>& chunks, std::uint64_t sequence) {
    for (const Entry& chunk : chunks) post(chunk, sequence);
    next_sequence = sequence + 1;
    std::vector<Id> ids(chunks.size());
    std::ranges::generate(ids, [this] { return receipt(); });
    return ids;
  }

  void subscribe(int consumer, const Subscribing& how = {}) {
    const std::string name = how.consumer_name.empty() ? concat("consumer ", consumer) : how.consumer_name;
    call(kSubscribe,
         concat(bytes_field(1, topic), bytes_field(2, how.name), number_field(3, how.type), number_field(4, consumer),
                request(5), bytes_field(6, name), number_field(13, how.from_start ? 1 : 0), how.more),
         kSuccess);
    if (how.permits > 0) flow(consumer, how.permits);
  }

  void close_consumer(int consumer) { call(kCloseConsumer, number_field(1, consumer) + request(2), kSuccess); }
  void flow(int consumer, int permits) { tell(kFlow, number_field(1, consumer) + number_field(2, permits)); }
  Delivery take() { return Delivery(next(kMessage)); }
  Id receive() { return take().id; }

  std::vector<Id> receive(std::size_t count) {
    std::vector<Id> ids(count);
    std::ranges::generate(ids, [this] { return receive(); });
    return ids;
  }

  // `fields` of CommandAck hold the ids. Throws Refused if the answer has an error.
  Fields acknowledge(int consumer, AckType type, const std::string& fields) {
    Fields answer =
        call(kAck, concat(number_field(1, consumer), number_field(2, type), fields, request(8)), kAckResponse);
    if (answer.has(4)) throw refusal(answer, 4);
    return answer;
  }

  Fields acknowledge(int consumer, AckType type, const Id& id) { return acknowledge(consumer, type, id_field(3, id)); }
  void acknowledge(const Delivery& delivery) { acknowledge(delivery.consumer, kIndividual, delivery.id); }
  void redeliver(int consumer, const Id& id) { tell(kRedeliver, number_field(1, consumer) + id_field(2, id)); }
  Fields last_id(int consumer) {
    return call(kGetLastMessageId, number_field(1, consumer) + request(2), kLastMessageId);
  }

  // An error's code is always followed by its text.
  static Refused refusal(const Fields& answer, int field) {
    return {"a request", static_cast<int>(answer.number(field)), answer.has(field + 1) ? answer.bytes(field + 1) : ""};
  }

  std::string topic;
  Socket socket;
  std::uint64_t requests = 0;
  std::uint64_t next_sequence = 0;
  std::string producer_name;
  Fields lookup;

 private:
  std::deque<Frame>::iterator find(int type) { return std::ranges::find(passed_over_, type, &Frame::type); }

  std::optional<Frame> read_one() {
    Frame got = receive_frame(socket);
    if (got.type != kPing) return got;
    tell(kPong, "");
    return std::nullopt;
  }

  Frame read() {
    for (const Deadline deadline; !deadline.passed();) {
      if (std::optional<Frame> got = read_one()) return std::move(*got);
    }
    throw_timeout("a frame", "only pings");
  }

  std::deque<Frame> passed_over_;
};

}  // namespace conformance::native
