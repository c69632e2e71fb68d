#pragma once
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "support/deadline.h"

// Apache's pulsar-client for Python, in one child process that serves one call at a time for the whole program.
// An error throws Refused, named after the client's exception, such as "ConsumerBusy".
namespace conformance::native {

// Keyword arguments of the Python call. An enumerator goes by its name: {"consumer_type", "Shared"}.
using Options = std::map<std::string, std::variant<bool, std::int64_t, std::string>>;

struct MessageId {
  std::int64_t ledger = -1;
  std::int64_t entry = -1;
  int batch_index = -1;
  int partition = -1;
  std::string serialized;  // In hexadecimal, or "earliest" or "latest".
};

inline const MessageId kEarliest{.serialized = "earliest"};
inline const MessageId kLatest{.serialized = "latest"};

struct Message {
  std::string value;
  std::string key;  // Empty for none.
  std::map<std::string, std::string> properties;
  std::int64_t event_time = 0;
  std::string ordering_key;
  // Only in what a consumer gets:
  MessageId id;
  std::string topic;
  std::string producer_name;
  std::int64_t publish_time = 0;
  int redelivery_count = 0;
  int handle = 0;
};

struct Receipt {
  std::string result;  // "Ok", or the error's name.
  MessageId id;
};

// Something that lives in the child process, and is closed on destruction.
class Object {
 public:
  Object(const Object&) = delete;
  Object& operator=(const Object&) = delete;

  void close();
  int handle() const { return handle_; }

 protected:
  explicit Object(int handle) : handle_(handle) {}
  ~Object();

 private:
  int handle_;
  bool closed_ = false;
};

class Client : public Object {
 public:
  explicit Client(const Options& options = {});

  std::vector<std::string> partitions(const std::string& topic);
};

class Producer : public Object {
 public:
  Producer(Client& client, const std::string& topic, const Options& options = {});

  // Sends all without waiting, so that they can share a batch; then flushes. `options` go to each send.
  std::vector<Receipt> try_send(const std::vector<Message>& messages, const Options& options = {});
  // The same, but throws unless every message was stored.
  std::vector<Receipt> send(const std::vector<Message>& messages, const Options& options = {});

  std::string name();
  std::int64_t last_sequence_id();
};

class Source : public Object {
 public:
  // Up to `count`, ending early once none comes for `time`.
  std::vector<Message> poll(std::size_t count, Millis time);
  std::vector<Message> take(std::size_t count);

  void seek(const MessageId& id);
  void seek(std::int64_t publish_time);

 protected:
  using Object::Object;
};

class Consumer : public Source {
 public:
  // With {"pattern", true}, `topic` is a regular expression. "max_redeliver_count" and "dead_letter_topic" make
  // a dead-letter policy.
  Consumer(Client& client, const std::string& topic, const std::string& subscription, const Options& options = {});

  void acknowledge(const std::vector<Message>& messages);
  void acknowledge_cumulative(const Message& message);
  void negative_acknowledge(const Message& message);
  void redeliver_unacknowledged();
  MessageId last_message_id();
  void unsubscribe();
};

class Reader : public Source {
 public:
  Reader(Client& client, const std::string& topic, const MessageId& start = kEarliest, const Options& options = {});

  bool has_message_available();
};

std::string full_name(const std::string& topic);  // "persistent://public/default/orders" for "orders".
std::string path_of(const std::string& topic);    // "persistent/public/default/orders"

// Pulsar's admin API, with paths under /admin/v2/. A refusal's code is the HTTP status.
void administer(std::string_view method, const std::string& path, const std::string& body = "");
std::string admin_value(const std::string& path, const std::string& pointer);  // At that JSON pointer of a GET's reply.
void create_topic(const std::string& topic, int partitions = 0);               // It is deleted after the case.

// A topic that is deleted after the case. With no partitions it is left to be created on first use. Pulsar's protocol
// can do neither, so this takes Kafka's requests where topics are shared, and otherwise Pulsar's admin API, if the
// runner was given its address.
std::string fresh_topic(int partitions = 0);
std::string fresh_non_persistent_topic();  // Its full name.
std::string fresh_namespace();             // "public/NAME", created. It must be empty when it is deleted.

}  // namespace conformance::native
