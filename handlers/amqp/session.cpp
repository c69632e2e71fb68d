#include "amqp/session.h"

namespace braid::amqp {

Session::Session(Broker& core, Topology& shard_topology, ReplyDirectory& directory, Transport& way_out,
                 Identity identity, Terms agreed, Fail on_failure)
    : broker(core),
      topology(shard_topology),
      replies(directory),
      transport(way_out),
      terms(std::move(agreed)),
      fail(std::move(on_failure)),
      vhost(topology.vhost(identity.space)),
      caller(broker, std::move(identity), &transport),
      outbox(broker, caller, transport, vhost, replies) {}

void Session::pause() {
  if (pauses++ == 0) transport.pause_reading();
}

void Session::resume() {
  if (--pauses == 0) transport.resume_reading();
}

const std::string& Session::address() {
  if (!mailbox) mailbox = broker.open_mailbox([](std::string_view /*message*/) {});
  return mailbox->address();
}

void Session::authorize(Action action, std::string_view kind, std::string_view name) {
  require(caller.client().authorize(action, {kind, vhost.space(), name}));
}

void Link::send_body(std::string_view body, const std::shared_ptr<const void>& owner) const {
  Transport& transport = session_.transport;
  while (!body.empty()) {
    const std::string_view part = body.substr(0, session_.terms.frame_max - kFrameOverheadBytes);
    body.remove_prefix(part.size());
    if (!owner || part.size() < kSharedBodyBytes) {
      Frame(transport.output(), number_, FrameType::body).raw(part).end();
      continue;
    }
    ByteWriter head(transport.output());
    head.write<std::uint8_t>(static_cast<std::uint8_t>(FrameType::body));
    head.write<std::uint16_t>(number_);
    head.write<std::uint32_t>(part.size());
    transport.send({owner, part});
    transport.output() += kFrameEnd;
  }
}

std::string Link::queue_name(std::string_view given) const {
  if (!given.empty()) return std::string(given);
  if (last_queue_.empty()) refuse(Code::not_found, "no previously declared queue");
  return last_queue_;
}

std::optional<QueueRef> Link::find_queue(std::string_view name) const {
  session_.authorize(Action::describe, "queue", name);
  const Queue* queue = session_.vhost.queue(name);
  if (queue == nullptr) return std::nullopt;
  if (queue->exclusive() && queue->owner != session_.address()) {
    refuse(Code::resource_locked, "cannot obtain exclusive access to locked queue ", quote(name));
  }
  const Result<TopicPtr> topic = session_.caller.client().find_topic(queue->topic);
  if (topic.is(Errc::not_found)) return QueueRef{*queue, nullptr};
  require(topic);
  return QueueRef{*queue, *topic};
}

QueueRef Link::require_queue(std::string_view name) const {
  std::optional<QueueRef> found = find_queue(name);
  if (!found || !found->topic) refuse_missing("queue", name);
  return std::move(*found);
}

void Link::refuse_missing(std::string_view kind, std::string_view name) const {
  refuse(Code::not_found, "no ", kind, ' ', quote(name), " in namespace ", session_.vhost.space());
}

}  // namespace braid::amqp
