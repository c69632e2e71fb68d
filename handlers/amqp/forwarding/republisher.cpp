#include "amqp/forwarding/republisher.h"

#include <utility>

#include "amqp/forwarding/delays.h"
#include "amqp/message.h"
#include "amqp/wire.h"
#include "braid/subject.h"

namespace braid::amqp {

Route& Republisher::route(const Exchange& exchange, std::span<const std::string_view> keys, const Record& record,
                          bool past_delay) {
  route_.past_delay = past_delay;
  route_.record = &record;
  vhost_.route(exchange, keys, record.headers, route_, owners_.readers_of(exchange, keys));
  return route_;
}

void Republisher::publish(const Exchange& exchange, const Record& record) {
  subject_.clear();
  if (exchange.name == kBridgeTopic) swap_separators(record.key.value_or(""), subject_);
  if (is_subject(subject_)) {
    TopicName name{vhost_.space(), std::string(kBridgeTopic), {}};
    if (const Result<TopicPtr> topic = keeper().client().find_topic(name)) {
      Record by_subject = record;
      by_subject.subject = subject_;
      copy(by_subject, *topic, exchange.id);
    } else if (!denied_) {
      return keeper().ensure_topic({.name = std::move(name)}, [made = pause_until_made()](Result<TopicPtr> opened) {
        made(opened ? Status() : opened.error());
      });
    }
  }
  if (!is_subject(subject_) && route_.queues.empty() && route_.delaying.empty()) count_dropped(Drop::unroutable);
  copy_along(route_, record, is_subject(subject_));
}

void Republisher::copy_along(const Route& route, const Record& record, bool bridged) {
  const bool denied = std::exchange(denied_, false);
  if (!route.delaying.empty()) {
    if (const Result<TopicPtr> topic = delay_topic(broker(), caller().client())) {
      for (const Exchange* exchange : route.delaying) {
        copy(delayed_record(*exchange, record, loop().now(), scratch_), *topic, exchange->id);
      }
    } else if (!denied && topic.is(Errc::not_found)) {
      return open_delay_topic(broker(), caller(), pause_until_made());
    } else {
      count_dropped(drop_for(topic.error()));
    }
  }
  for (const Queue* queue : route.queues) copy(record, *queue, bridged);
}

Done<> Republisher::pause_until_made() {
  pause();
  return [this](Status status) {
    denied_ = status.is(Errc::denied) || status.is(Errc::limit_reached);
    if (denied_) {
      warn("cannot copy a message", status.error().message);
    } else if (!status) {
      start_over(status.error());
    }
    resume();
  };
}

}  // namespace braid::amqp
