#pragma once
#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>

#include "braid/broker.h"
#include "native/replies.h"

namespace braid::native {

struct Options {
  bool deduplication = false;
  Duration keep_alive = std::chrono::seconds(30);
  std::size_t max_message_bytes = kDefaultMaxMessageBytes;
};

// What CONNECT says about the client.
struct ClientTraits {
  std::int32_t protocol_version = 0;
  bool takes_entry_metadata = false;
  // The C++ library, which Python's and Node's wrap. It differs from the others in which send errors
  // it gives up on, in the permits it returns, and in the frames it can take.
  bool is_cpp = false;
  bool is_go = false;

  // It never finishes a batch of which it skipped some indexes, unless it acknowledges by index.
  bool needs_whole_batches() const { return is_cpp || is_go; }
};

// What the producers and consumers of one connection share. It outlives them.
struct Link {
  Broker& broker;
  Transport& transport;
  const Options& options;
  Replies replies;
  ClientTraits traits;
  std::unique_ptr<Client> client;  // Null until CONNECT has succeeded.
  // Where readers that sought resume, by consumer id: their subscriptions end when a seek closes them.
  std::map<std::uint64_t, Offset> sought;
  // What producers that a backlog quota closed are told when they open again, by id.
  std::map<std::uint64_t, Refusal> over_quota;
  bool inside_frame = false;    // Part of one has arrived.
  std::size_t chunk_bytes = 0;  // Of the messages whose last chunk has not come.
};

// While one exists, the connection reads no further command.
class ReadingPause {
 public:
  explicit ReadingPause(Transport& transport) : transport_(transport) { transport_.pause_reading(); }
  ~ReadingPause() { transport_.resume_reading(); }
  ReadingPause(const ReadingPause&) = delete;
  ReadingPause& operator=(const ReadingPause&) = delete;

 private:
  Transport& transport_;
};

}  // namespace braid::native
