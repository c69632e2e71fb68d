#pragma once
#include <cstddef>
#include <memory>
#include <optional>
#include <shared_mutex>
#include <string>
#include <string_view>

#include "amqp/matching.h"
#include "braid/broker.h"
#include "braid/formats.h"

// Direct reply-to: a reply goes straight to the channel that asked, and is never stored.
namespace braid::amqp {

// The name that a requester consumes from, and gives as its reply-to.
inline constexpr std::string_view kDirectReplyTo = "amq.rabbitmq.reply-to";

// Whether `name` has the form of an address, in use or not.
bool is_reply_address(std::string_view name);

// The addresses in use, for all shards. An address is random and names no mailbox itself, since a client
// that could name one could write to any handler's.
class ReplyDirectory {
 public:
  // Gives the new address.
  std::string add(std::string space, std::string mailbox);
  void remove(const std::string& address);
  std::optional<std::string> mailbox_of(std::string_view space, std::string_view address) const;

 private:
  struct Listing {
    std::string space;
    std::string mailbox;
  };

  mutable std::shared_mutex mutex_;
  ByName<Listing> listings_;
};

void send_reply(Broker& broker, std::string_view mailbox, const Record& record);

// Receives the replies to one address for as long as it lives.
class ReplyInbox {
 public:
  // `on_reply` gets one record at a time. `transport` is where it goes next.
  ReplyInbox(Broker& broker, ReplyDirectory& directory, std::string space, const Transport& transport,
             Callback<void(const RecordsPtr&)> on_reply);
  ReplyInbox(const ReplyInbox&) = delete;
  ReplyInbox& operator=(const ReplyInbox&) = delete;
  ~ReplyInbox() { directory_.remove(address_); }

  const std::string& address() const { return address_; }

 private:
  void receive(std::string_view message);

  Metrics& metrics_;
  ReplyDirectory& directory_;
  const Transport& transport_;
  Callback<void(const RecordsPtr&)> on_reply_;
  std::unique_ptr<Mailbox> mailbox_;
  std::string address_;
  std::size_t unread_bytes_ = 0;  // Since the transport became congested.
};

}  // namespace braid::amqp
