#include "amqp/tests/wire_client.h"
#include "braid/operations.h"
#include "braid/text.h"

// Transactions, publishes that are refused, delayed or blocked, and direct replies.
namespace braid::amqp::wire {
namespace {

using namespace std::chrono_literals;

Bytes tx_select() { return method(90, 10); }
Bytes tx_commit() { return method(90, 20); }
Bytes tx_rollback() { return method(90, 30); }
Bytes number(std::string_view name, std::uint32_t value) { return str(name) + "I" + be(value, 4); }
Bytes expiration(std::string_view text) { return from_hex("0100") + str(text); }
Bytes limited(std::uint32_t length, std::string_view overflow = "reject-publish") {
  return number("x-max-length", length) + text_field("x-overflow", overflow);
}
Bytes dead_letters_to(std::string_view queue) {
  return text_field("x-dead-letter-exchange", "") + text_field("x-dead-letter-routing-key", queue);
}

class AmqpChannel : public AmqpTest {
 protected:
  AmqpChannel() { client_.run({declare_queue("q")}); }

  // A sign for each confirmed publish: '+' for an ack and '-' for a nack.
  std::string confirms(const Bytes& bytes) {
    std::string signs;
    for (const Received& answer : client_.call(bytes)) {
      EXPECT_TRUE(answer.name == "60.80" || answer.name == "60.120") << answer.name << answer.fields;
      const auto tag = ByteReader(answer.fields).read<std::uint64_t>();
      EXPECT_EQ(answer.fields.back() != 0, tag - confirmed_ > 1);
      signs.append(tag - confirmed_, answer.name == "60.80" ? '+' : '-');
      confirmed_ = tag;
    }
    return signs;
  }

  WireClient client_{broker_};
  WireClient other_{broker_};
  std::uint64_t confirmed_ = 0;
};

TEST_F(AmqpChannel, AnswersFlowAccessRequestAndUpdateSecret) {
  EXPECT_EQ(client_.outcome(method(20, 20, be(1, 1))), "20.21");
  EXPECT_EQ(client_.outcome(method(30, 10, str("/data") + be(0, 1))), "30.11");
  EXPECT_EQ(client_.outcome(method(10, 70, lstr("new") + str("why"), 0)), "10.71");
}

TEST_F(AmqpChannel, ExpiresAMessageAndGivesItsExpirationBack) {
  client_.run({publish("", "q", "short", expiration("1000")), publish("", "q", "long", expiration("+5000"))});
  broker_.advance(999ms);
  EXPECT_EQ(client_.counts("q"), "2/0");
  broker_.advance(2ms);
  const Received left = client_.call(get("q")).at(0);
  EXPECT_EQ(left.body, "long");
  EXPECT_EQ(left.properties, expiration("+5000"));
  client_.run({publish("", "q", "unheard", expiration("0"))});
  EXPECT_EQ(client_.deliveries(consume("q", "c")), Texts{});
  EXPECT_EQ(client_.deliveries(publish("", "q", "heard", expiration("0"))), Texts{"heard"});
}

TEST_F(AmqpChannel, RefusesABadExpiration) {
  for (const char* text : {"", "-1", "1.5", "1s", " 1", "+", "315360000001", "99999999999999999999"}) {
    EXPECT_EQ(client_.outcome(publish("", "q", "m", expiration(text))), "20.40 406") << text;
  }
  client_.run({publish("", "q", "m", expiration("315360000000"))});
  EXPECT_EQ(client_.counts("q"), "1/0");
}

TEST_F(AmqpChannel, NacksWhatAFullQueueRefusesWhileOthersTakeIt) {
  client_.run({declare_queue("small", kDurable, limited(2)), bind_queue("small", "amq.fanout", ""),
               bind_queue("q", "amq.fanout", ""), confirm_select()});
  Bytes bytes;
  for (const char* body : {"a", "b", "c", "d"}) bytes += publish("amq.fanout", "", body);
  EXPECT_EQ(confirms(bytes + publish("", "q", "e")), "++--+");
  EXPECT_EQ(other_.outcome(publish("", "small", "unconfirmed")), "");
  EXPECT_EQ(other_.drain("small"), (Texts{"a", "b"}));
  EXPECT_EQ(other_.drain("q"), (Texts{"a", "b", "c", "d", "e"}));
}

TEST_F(AmqpChannel, DeadLettersOnlyWhatAQueueRefusesOrAClientRejects) {
  client_.run(
      {declare_queue("small", kDurable, limited(2, "reject-publish-dlx") + dead_letters_to("q")), confirm_select()});
  EXPECT_EQ(confirms(publish("", "small", "a") + publish("", "small", "b") + publish("", "small", "c")), "++-");
  EXPECT_EQ(other_.drain("q"), Texts{"c"});
  client_.run({get("small", false), get("small", false), ack(1), method(60, 90, be(2, 8) + be(0, 1))});
  EXPECT_EQ(other_.drain("q"), Texts{"b"});
}

TEST_F(AmqpChannel, ConfirmsADelayedMessageOnceItIsDurableAndReturnsItIfMandatory) {
  client_.run({declare_exchange("later", "x-delayed-message", kDurable, text_field("x-delayed-type", "fanout")),
               bind_queue("q", "later", ""), confirm_select()});
  const Bytes delay = with_headers(number("x-delay", 1000));
  EXPECT_EQ(confirms(publish("later", "", "first", delay) + publish("later", "", "now")), "++");
  broker_.hold_disk(true);
  EXPECT_EQ(client_.outcome(publish("later", "", "second", delay, true)), "60.50");
  broker_.hold_disk(false);
  broker_.run();
  EXPECT_EQ(confirms({}), "+");
  EXPECT_EQ(other_.drain("q"), Texts{"now"});
  broker_.advance(1001ms);
  EXPECT_EQ(other_.drain("q"), (Texts{"first", "second"}));
}

TEST_F(AmqpChannel, TransactionsAndConfirmsExcludeEachOther) {
  for (const Bytes& request : {tx_commit(), tx_rollback()}) EXPECT_EQ(client_.outcome(request), "20.40 406");
  EXPECT_EQ(client_.outcome(confirm_select() + tx_select()), "85.11 20.40 406");
  EXPECT_EQ(client_.outcome(tx_select() + tx_select() + tx_commit() + confirm_select()), "90.11 90.11 90.21 20.40 406");
}

TEST_F(AmqpChannel, ATransactionIsRoutedAtPublishAndStoredAtCommit) {
  const Bytes properties = from_hex("2100") + lstr(text_field("h", "v")) + str("1000");
  client_.run({bind_queue("q", "amq.direct", "k"), tx_select(), publish("", "q", "undone"), tx_rollback(),
               publish("amq.direct", "k", "kept", properties), unbind_queue("q", "amq.direct", "k")});
  EXPECT_EQ(client_.outcome(publish("amq.direct", "k", "lost", Bytes(2, 0), true)), "");
  broker_.advance(5s);
  EXPECT_EQ(other_.counts("q"), "0/0");
  EXPECT_EQ(client_.outcome(tx_commit()), "60.50 90.21");
  EXPECT_EQ(other_.call(get("q")).at(0).properties, properties);
  EXPECT_EQ(client_.outcome(publish("amq.direct", "k", "nowhere") + tx_commit()), "90.21");
  EXPECT_EQ(client_.outcome(publish("", "q", "never") + publish("missing", "", "m")), "20.40 404");
  EXPECT_EQ(other_.counts("q"), "0/0");
}

TEST_F(AmqpChannel, RollbackLeavesDeliveriesUnsettledAndOnlyCommitMakesRoom) {
  for (const char* body : {"a", "b", "c", "d"}) other_.run({publish("", "q", body)});
  EXPECT_EQ(client_.deliveries(tx_select() + qos(3) + consume("q", "c")), (Texts{"a", "b", "c"}));
  EXPECT_EQ(client_.outcome(ack(2) + nack(3, true, true) + tx_rollback()), "90.31");
  EXPECT_EQ(client_.outcome(ack(1) + nack(2, false, true)), "");
  EXPECT_EQ(client_.deliveries(tx_commit()), (Texts{"b*", "d"}));
  EXPECT_EQ(client_.outcome(ack(3) + ack(3)), "20.40 406");
  EXPECT_EQ(other_.drain("q"), (Texts{"b", "c", "d"}));
}

TEST_F(AmqpChannel, CommitOkWaitsForTheDisk) {
  client_.run({declare_queue("out"), publish("", "q", "a"), publish("", "q", "b"), tx_select(), consume("q", "c")});
  for (const Bytes& work : {publish("", "out", "m"), ack(1), cancel("c") + ack(2)}) {
    client_.run({work});
    broker_.hold_disk(true);
    EXPECT_EQ(client_.outcome(tx_commit()), "");
    broker_.hold_disk(false);
    broker_.run();
    EXPECT_EQ(client_.outcome({}), "90.21");
  }
  broker_.cut_power();
  WireClient later(broker_);
  EXPECT_EQ(later.counts("q"), "0/0");
  EXPECT_EQ(later.counts("out"), "1/0");
}

TEST_F(AmqpChannel, ACommitThatAQueueRefusesAcknowledgesNothing) {
  client_.run({declare_queue("full", kDurable, limited(1)), publish("", "full", "m"), publish("", "q", "input"),
               tx_select(), get("q", false), ack(1), publish("", "full", "output")});
  EXPECT_EQ(client_.outcome(tx_commit()), "20.40 406");
  EXPECT_EQ(other_.drain("q"), Texts{"input"});
}

TEST_F(AmqpChannel, ACommitOutlivesTheQueueThatItAcknowledges) {
  client_.run({publish("", "q", "m"), tx_select(), get("q", false), ack(1)});
  other_.run({delete_queue("q")});
  EXPECT_EQ(client_.outcome(tx_commit()), "90.21");
}

TEST(AmqpTransactionLimit, RefusesMoreAndIsFreedByEveryEnd) {
  TestBroker broker(amqp_options({{"amqp.max_transaction_bytes", "100KiB"}}));
  WireClient client(broker);
  const Bytes large = publish("", "q", Bytes(60'000, 'x'));
  client.run({declare_queue("q"), tx_select(), large, tx_commit(), large, tx_rollback(), large});
  EXPECT_EQ(client.outcome(large), "20.40 406");
  client.run({tx_select(), large, close_channel(), method(20, 10, str("")), tx_select(), large, tx_commit()});
  EXPECT_EQ(client.counts("q"), "2/0");
}

class AmqpReplies : public AmqpChannel {
 protected:
  static constexpr std::string_view kName = "amq.rabbitmq.reply-to";

  static Bytes request() { return publish("", "q", "question", from_hex("0200") + str(kName)); }

  // Gives the reply-to that a responder sees.
  std::string ask(WireClient& requester) {
    requester.run({consume(kName, "r", 2), request()});
    return other_.call(get("q")).at(0).properties.substr(3);
  }
};

TEST_F(AmqpReplies, ReachOnlyTheirRequesterOnAnyShard) {
  WireClient third(broker_);
  const std::string address = ask(client_);
  const std::string third_address = ask(third);
  EXPECT_TRUE(address.starts_with(concat(kName, '.')));
  const Bytes properties = from_hex("2400") + lstr(text_field("h", "v")) + str("id");
  const Bytes body(300'000, 'x');
  EXPECT_EQ(other_.outcome(confirm_select() + publish("", address, body, properties, true)), "85.11 60.80");
  const std::vector<Received> replies = client_.receive();
  ASSERT_EQ(replies.size(), 1U);
  EXPECT_EQ(replies[0].fields, str("r") + be(1, 8) + be(0, 1) + str("") + str(address));
  EXPECT_EQ(replies[0].properties, properties);
  EXPECT_TRUE(replies[0].body == body);
  EXPECT_EQ(third.deliveries(publish("", third_address, "own")), Texts{"own"});
  other_.run({publish("amq.direct", address, "not by the default exchange")});
  EXPECT_EQ(client_.deliveries(), Texts{});
}

TEST_F(AmqpReplies, NeedOneConsumerWithoutAcknowledgements) {
  EXPECT_EQ(client_.counts(kName), "0/1");
  EXPECT_EQ(client_.outcome(request()), "20.40 406");
  EXPECT_EQ(client_.outcome(consume(kName, "r")), "20.40 406");
  EXPECT_EQ(client_.outcome(consume(kName, "r", 2) + consume(kName, "s", 2)), "60.21 20.40 406");
  EXPECT_EQ(client_.outcome(consume(kName, "r", 2) + cancel("r") + request()), "60.21 60.31 20.40 406");
  EXPECT_EQ(client_.outcome(consume(kName, "r", 2) + consume("q", "r")), "60.21 10.50 530");
}

TEST_F(AmqpReplies, AnAddressEndsWithItsConsumer) {
  const std::string first = ask(client_);
  EXPECT_EQ(other_.counts(first), "0/1");
  client_.run({cancel("r")});
  const std::string second = ask(client_);
  EXPECT_EQ(other_.counts(first), "20.40 404");
  EXPECT_EQ(other_.outcome(publish("", first, "late", Bytes(2, 0), true)), "");
  EXPECT_EQ(client_.deliveries(), Texts{});
  client_.run({close_channel()});
  EXPECT_EQ(other_.counts(second), "20.40 404");
}

TEST(AmqpReplyScope, AnAddressMeansNothingInAnotherVhost) {
  TestBroker broker(amqp_options({{"amqp.namespace", "acme/prod"}}));
  WireClient requester(broker);
  requester.run({declare_queue("q"), consume("amq.rabbitmq.reply-to", "r", 2),
                 publish("", "q", "m", from_hex("0200") + str("amq.rabbitmq.reply-to"))});
  const std::string address = requester.call(get("q")).at(0).properties.substr(3);
  WireClient stranger(broker, {.vhost = "public/default"});
  stranger.run({publish("", address, "foreign")});
  EXPECT_EQ(stranger.counts(address), "20.40 404");
  EXPECT_EQ(requester.deliveries(publish("", address, "own")), Texts{"own"});
}

bool disk_is_full = false;

// The core, with a disk that the test fills.
class FillableBroker final : public Broker, public Handler {
 public:
  FillableBroker(Broker& core, const Protocol& protocol) : core_(core), handler_(protocol.start(*this)) {}

  bool disk_full() const override { return disk_is_full; }

  std::unique_ptr<Connection> accept(Transport& transport) override { return handler_->accept(transport); }
  Loop& loop() override { return core_.loop(); }
  std::size_t shard() const override { return core_.shard(); }
  const std::string& cluster_id() const override { return core_.cluster_id(); }
  std::int64_t unique_id() override { return core_.unique_id(); }
  bool has_namespace(std::string_view space) const override { return core_.has_namespace(space); }
  const std::string& default_namespace() const override { return core_.default_namespace(); }
  TopicDefaults topic_defaults() const override { return core_.topic_defaults(); }
  void authenticate(Credentials credentials, Done<Identity> done) override {
    core_.authenticate(std::move(credentials), std::move(done));
  }
  std::unique_ptr<Client> connect(Identity identity, Transport* transport) override {
    return core_.connect(std::move(identity), transport);
  }
  std::string_view subject_of(const Topic& topic, const Record& record) const override {
    return core_.subject_of(topic, record);
  }
  std::unique_ptr<Mailbox> open_mailbox(Callback<void(std::string_view)> on_message) override {
    return core_.open_mailbox(std::move(on_message));
  }
  void send(std::string_view address, std::string message) override { core_.send(address, std::move(message)); }
  std::unique_ptr<Watch> watch(std::string_view address, Task on_closed) override {
    return core_.watch(address, std::move(on_closed));
  }
  void add_home_kind(std::string kind, HomeFactory factory) override {
    core_.add_home_kind(std::move(kind), std::move(factory));
  }
  RoutingTable& open_routing_table(std::string name,
                                   Callback<void(std::span<const RoutingChange>)> on_changes) override {
    return core_.open_routing_table(std::move(name), std::move(on_changes));
  }
  void add_http_route(std::string verb, std::string path, HttpRoute route) override {
    core_.add_http_route(std::move(verb), std::move(path), std::move(route));
  }
  void add_websocket_route(std::string path, WebSocketRoute route) override {
    core_.add_websocket_route(std::move(path), std::move(route));
  }
  void add_topic_users_source(TopicUsersSource source) override { core_.add_topic_users_source(std::move(source)); }
  OperatorHooks& operator_hooks() override { return core_.operator_hooks(); }
  Authenticator& authenticator() override { return core_.authenticator(); }
  Metrics& metrics() override { return core_.metrics(); }
  std::vector<AdvertisedListener> listeners(std::string_view handler) const override {
    return core_.listeners(handler);
  }

 private:
  Broker& core_;
  std::unique_ptr<Handler> handler_;
};

class FillableProtocol final : public Protocol {
 public:
  explicit FillableProtocol(Settings& settings) : protocol_(braid_plugin()->create(settings)) {}
  std::unique_ptr<Handler> start(Broker& broker) const override {
    return std::make_unique<FillableBroker>(broker, *protocol_);
  }

 private:
  std::unique_ptr<Protocol> protocol_;
};

TEST(AmqpFullDisk, BlocksPublishersUntilThereIsRoomWhileConsumersGoOn) {
  PluginInfo plugin = *braid_plugin();
  plugin.create = [](Settings& settings) -> std::unique_ptr<Protocol> {
    return std::make_unique<FillableProtocol>(settings);
  };
  disk_is_full = false;
  TestBroker broker({.plugins = {&plugin}});
  WireClient publisher(broker, {.heartbeat = 2});
  WireClient untold(broker, {.hears_of_blocks = false});
  WireClient consumer(broker);
  publisher.run({declare_queue("q"), declare_queue("r"), publish("", "q", "before"), confirm_select()});

  disk_is_full = true;
  EXPECT_EQ(publisher.outcome(qos(1) + publish("", "q", "a") + publish("", "q", "b") + qos(2)), "60.11 10.60");
  EXPECT_EQ(untold.outcome(publish("", "r", "m")), "");
  EXPECT_EQ(consumer.deliveries(consume("q", "c", 2)), Texts{"before"});
  broker.advance(1min);
  EXPECT_EQ(publisher.outcome({}), "");
  EXPECT_FALSE(publisher.peer().closed());
  EXPECT_EQ(consumer.counts("r"), "0/0");

  disk_is_full = false;
  broker.advance(100ms);
  EXPECT_EQ(publisher.outcome({}), "10.61 60.11 60.80");
  EXPECT_EQ(untold.outcome({}), "");
  EXPECT_EQ(consumer.deliveries(), (Texts{"a", "b"}));
  EXPECT_EQ(consumer.counts("r"), "1/0");
}

TEST(AmqpFanout, ABurstIsNotCopiedForEveryQueueAllAtOnce) {
  TestBroker broker(amqp_options());
  WireClient client(broker);
  for (int i = 0; i < 50; ++i) {
    client.run({declare_queue(std::to_string(i)), bind_queue(std::to_string(i), "amq.fanout", "")});
  }
  Bytes burst;
  for (int i = 0; i < 10; ++i) burst += publish("amq.fanout", "", Bytes(100'000, 'm'));
  broker.hold_disk(true);
  EXPECT_EQ(client.outcome(burst + qos(1)), "");
  broker.hold_disk(false);
  EXPECT_EQ(client.outcome({}), "60.11");
  EXPECT_EQ(client.counts("49"), "10/0");
}

}  // namespace
}  // namespace braid::amqp::wire
