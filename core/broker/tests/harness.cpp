#include "broker/tests/harness.h"

namespace braid::broker_tests {

void Inbox::note(std::span<const Delivery> deliveries) {
  for (const Delivery& delivery : deliveries) {
    const RecordsPtr records = expect_value(decode(delivery.entry));
    for (const OffsetRange& range : delivery.offsets) {
      for (Offset offset = range.begin; offset < range.end; ++offset) {
        items.push_back({delivery.source(), offset, std::string(records->at(offset)->value.value_or("")),
                         delivery.redeliveries, delivery.seen_before, delivery.cause});
      }
    }
  }
}

ConsumerOptions Inbox::wire(ConsumerOptions options) {
  options.on_deliveries = [this](std::span<Delivery> deliveries) { note(deliveries); };
  options.on_closed = [this](const Error& reason) { closed = reason.code; };
  options.on_active = [this](PartitionIndex partition, bool is_active) { active[partition] = is_active; };
  return options;
}

Strings Inbox::take() {
  Strings values;
  for (; taken < items.size(); ++taken) values.push_back(items[taken].value);
  return values;
}

void Inbox::acknowledge(std::size_t item) const {
  consumer->acknowledge(items.at(item).source, {items[item].offset, items[item].offset + 1});
}

Result<TopicPtr> User::try_create(TopicSpec spec) {
  return broker_->wait<TopicPtr>([&](auto done) { client_->create_topic(spec, std::move(done)); });
}

TopicPtr User::open(const std::string& name, PartitionIndex partitions) {
  return expect_value(broker_->wait<TopicPtr>([&](auto done) {
    client_->open_topic({named(name), partitions}, std::move(done));
  }));
}

Status User::remove(const TopicPtr& topic, TopicRemoval removal) {
  return broker_->wait([&](auto done) { client_->delete_topic(topic, removal, std::move(done)); });
}

Result<Appended> User::append(const TopicPtr& topic, const Strings& values, Mark mark, PartitionIndex partition) {
  Result<std::unique_ptr<Producer>> producer = client_->producer(topic, partition);
  if (!producer) return producer.error();
  return broker_->wait<Appended>([&](auto done) { (*producer)->append(batch_of(values), mark, std::move(done)); });
}

Status User::publish_subject(const std::string& subject, const std::string& value, bool retain, Assurance assurance) {
  std::unique_ptr<Publisher> publisher;
  return broker_->wait([&](Done<> done) {
    publisher = client_->publisher({[done = std::move(done)](Ticket, Ticket, const Status& status) { done(status); }});
    publisher->publish_by_subject(
        {.key = subject, .value = value, .subject = subject, .assurance = assurance, .retain = retain}, {});
  });
}

PartitionStatus User::status(const TopicPtr& topic) {
  const std::unique_ptr<Reader> reader = expect_value(client_->reader(topic, 0));
  return expect_value(broker_->wait<PartitionStatus>([&](auto done) { reader->status(std::move(done)); }));
}

void User::create_subscription(const SubscriptionRef& subscription, SubscriptionOptions options) {
  expect_ok(broker_->wait([&](auto done) { client_->create_subscription(subscription, options, std::move(done)); }));
}

SubscriptionStatus User::status(const SubscriptionRef& subscription) {
  return expect_value(broker_->wait<SubscriptionStatus>(
      [&](auto done) { client_->subscription_status(subscription, std::move(done)); }));
}

Result<std::unique_ptr<Inbox>> User::try_subscribe(const SubscriptionRef& subscription, ConsumerOptions options) {
  auto inbox = std::make_unique<Inbox>();
  Result<std::unique_ptr<Consumer>> consumer = broker_->wait<std::unique_ptr<Consumer>>(
      [&](auto done) { client_->subscribe(subscription, inbox->wire(std::move(options)), std::move(done)); });
  if (!consumer) return consumer.error();
  inbox->consumer = std::move(*consumer);
  return inbox;
}

std::unique_ptr<Inbox> User::subscribe(const SubscriptionRef& subscription, std::int64_t credit,
                                       ConsumerOptions options) {
  if (!options.create) options.create.emplace();
  std::unique_ptr<Inbox> inbox = expect_value(try_subscribe(subscription, std::move(options)));
  inbox->consumer->add_credit(credit);
  broker_->run();
  return inbox;
}

void User::sync(const Inbox& inbox) {
  expect_ok(broker_->wait([&](auto done) { inbox.consumer->sync(std::move(done)); }));
}

void User::change_filters(FilterChange change) {
  expect_ok(broker_->wait([&](auto done) { client_->change_filters(change, std::move(done)); }));
}

std::unique_ptr<Inbox> User::consume_matches(const std::string& subscriber, std::int64_t credit) {
  auto inbox = std::make_unique<Inbox>();
  inbox->consumer = client_->consume_matches(subscriber, inbox->wire({}));
  inbox->consumer->add_credit(credit);
  broker_->run();
  return inbox;
}

Strings User::retained(const std::string& filter) {
  const std::vector<Retained> found = expect_value(
      broker_->wait<std::vector<Retained>>([&](auto done) { client_->find_retained(filter, std::move(done)); }));
  Strings values;
  for (const Retained& retained : found) {
    const RecordsPtr records = expect_value(decode(retained.entry));
    values.push_back(concat(records->all().front().subject, '=', *records->all().front().value));
  }
  return values;
}

namespace {
Probe* current_probe = nullptr;
}  // namespace

class Probe::ProbeProtocol final : public Protocol {
 public:
  std::unique_ptr<Handler> start(Broker& broker) const override {
    current_probe->brokers_[broker.shard()] = &broker;
    if (current_probe->on_start_) current_probe->on_start_(broker);
    return std::make_unique<Handler>();
  }
};

Probe::Probe(Callback<void(Broker&)> on_start) : on_start_(std::move(on_start)) { current_probe = this; }

Probe::~Probe() { current_probe = nullptr; }

const PluginInfo* Probe::plugin() {
  static const PluginInfo info{.name = "probe", .version = "1", .create = [](Settings&) -> std::unique_ptr<Protocol> {
                                 return std::make_unique<ProbeProtocol>();
                               }};
  return &info;
}

}  // namespace braid::broker_tests
