#include "amqp/replies.h"

#include <unistd.h>

#include <mutex>
#include <utility>

#include "amqp/wire.h"
#include "braid/metrics.h"

namespace braid::amqp {
namespace {

constexpr std::size_t kSecretBytes = 16;
// No queue holds back the replies to a client that does not read, so those past this are dropped.
constexpr std::size_t kMaxUnreadBytes = std::size_t{256} << 20;

}  // namespace

bool is_reply_address(std::string_view name) {
  return name.size() == kDirectReplyTo.size() + 1 + 2 * kSecretBytes && name.starts_with(kDirectReplyTo) &&
         name[kDirectReplyTo.size()] == '.';
}

std::string ReplyDirectory::add(std::string space, std::string mailbox) {
  std::string secret(kSecretBytes, '\0');
  if (::getentropy(secret.data(), secret.size()) != 0) {
    refuse(Code::internal_error, "the system gives no random bytes for a reply address");
  }
  std::string address = concat(kDirectReplyTo, '.', to_hex(secret));
  const std::unique_lock lock(mutex_);
  listings_[address] = {std::move(space), std::move(mailbox)};
  return address;
}

void ReplyDirectory::remove(const std::string& address) {
  const std::unique_lock lock(mutex_);
  listings_.erase(address);
}

std::optional<std::string> ReplyDirectory::mailbox_of(std::string_view space, std::string_view address) const {
  const std::shared_lock lock(mutex_);
  const auto found = listings_.find(address);
  if (found == listings_.end() || found->second.space != space) return std::nullopt;
  return found->second.mailbox;
}

void send_reply(Broker& broker, std::string_view mailbox, const Record& record) {
  BatchBuilder builder;
  builder.add(record);
  broker.send(mailbox, std::string(builder.finish().body.view()));
}

ReplyInbox::ReplyInbox(Broker& broker, ReplyDirectory& directory, std::string space, const Transport& transport,
                       Callback<void(const RecordsPtr&)> on_reply)
    : metrics_(broker.metrics()),
      directory_(directory),
      transport_(transport),
      on_reply_(std::move(on_reply)),
      mailbox_(broker.open_mailbox([this](std::string_view message) { receive(message); })),
      address_(directory.add(std::move(space), mailbox_->address())) {}

void ReplyInbox::receive(std::string_view message) {
  unread_bytes_ = transport_.congested() ? unread_bytes_ + message.size() : 0;
  if (unread_bytes_ > kMaxUnreadBytes) return metrics_.count_dropped(Drop::overflowed, 1);
  const Batch batch{.body = SharedBytes(std::string(message)), .count = 1};
  if (const Result<RecordsPtr> reply = decode(std::make_shared<const Entry>(Entry{batch}))) on_reply_(*reply);
}

}  // namespace braid::amqp
