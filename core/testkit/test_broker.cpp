#include <algorithm>
#include <charconv>
#include <set>

#include "braid/formats.h"
#include "braid/testing.h"
#include "braid/text.h"
#include "braid/users.h"
#include "broker/node.h"
#include "host/configuration.h"
#include "sim/simulation.h"
#include "storage/embedded_storage.h"
#include "storage/memory_file_system.h"
#include "testkit/memory_transport.h"
#include "testkit/storage_faults.h"

namespace braid::testing {
namespace {

constexpr std::string_view kTestHandler = "test";
constexpr std::uint16_t kHttpPort = 8080;
constexpr std::int64_t kSegmentBytes = std::int64_t{256} << 10;

template <typename T>
Result<T> required(Result<T> result) {
  if (!result) throw std::runtime_error(result.error().message);
  return result;
}

// The handler behind TestBroker::client().
class TestProtocol final : public Protocol {
 public:
  explicit TestProtocol(std::vector<Broker*>& brokers) : brokers_(brokers) {}

  std::unique_ptr<Handler> start(Broker& broker) const override {
    brokers_.at(broker.shard()) = &broker;
    return std::make_unique<Handler>();
  }

 private:
  std::vector<Broker*>& brokers_;
};

class TestPeer final : public Peer {
 public:
  TestPeer(sim::Simulation& simulation, std::set<MemoryTransport*>& all, Loop& loop, Endpoint advertised,
           const MemoryTransport::Accept& accept)
      : simulation_(simulation), all_(all), transport_(loop, std::move(advertised)) {
    all_.insert(&transport_);
    transport_.open(accept);
    simulation_.run();
  }

  ~TestPeer() override {
    all_.erase(&transport_);
    transport_.hang_up();
    simulation_.run();
  }

  void send(std::string_view bytes) override {
    transport_.receive(bytes);
    simulation_.run();
  }
  void start_sending(std::string_view bytes) override { transport_.receive(bytes); }
  std::string take_received() override { return transport_.take_output(); }
  bool closed() const override { return transport_.closed(); }
  std::string close_reason() const override { return transport_.close_reason(); }
  void set_congested(bool congested) override {
    transport_.set_congested(congested);
    simulation_.run();
  }

 private:
  sim::Simulation& simulation_;
  std::set<MemoryTransport*>& all_;
  MemoryTransport transport_;
};

}  // namespace

std::string from_hex(std::string_view hex) {
  std::string digits(hex);
  std::erase_if(digits, [](char c) { return c == ' ' || c == '\n'; });
  std::string bytes;
  for (std::size_t at = 0; at < digits.size(); at += 2) {
    std::uint8_t byte = 0;
    const char* pair = digits.data() + at;
    if (at + 1 == digits.size() || std::from_chars(pair, pair + 2, byte, 16).ptr != pair + 2) {
      throw std::runtime_error(concat(quote(hex), " is not pairs of hex digits"));
    }
    bytes.push_back(static_cast<char>(byte));
  }
  return bytes;
}

struct TestBroker::State {
  explicit State(TestOptions chosen) : options(std::move(chosen)), simulation(options.seed), brokers(options.shards) {
    for (std::size_t shard = 0; shard < options.shards; ++shard) shards.push_back(&simulation.add_loop());
  }

  ~State() { end_process(); }

  std::vector<broker::LoadedProtocol> load_protocols(host::Configuration& configuration) {
    std::vector<broker::LoadedProtocol> protocols;
    for (const PluginInfo* plugin : options.plugins) {
      Settings& settings = configuration.section(plugin->name);
      protocols.push_back({plugin->name, plugin->keeps_history, settings.text("namespace", kDefaultNamespace),
                           plugin->create(settings), plugin->administers});
    }
    protocols.push_back(
        {std::string(kTestHandler), true, std::string(kDefaultNamespace), std::make_unique<TestProtocol>(brokers)});
    return protocols;
  }

  void hang_up_all() {
    for (MemoryTransport* transport : transports) transport->hang_up();
  }

  // Nothing runs any more, so whatever the destructors ask for is lost, as in a crash.
  void end_process() {
    hang_up_all();
    node.reset();
    simulation.discard_tasks();
    store.reset();
    simulation.discard_tasks();
    writer.hold(false);
  }

  void start(TestBroker& broker) {
    host::Configuration configuration;
    static_cast<void>(required(configuration.set("testing.hash_on_shards", "true")));
    for (const auto& [key, value] : options.settings) static_cast<void>(required(configuration.set(key, value)));
    broker::Options broker_options =
        broker::read_options(configuration.section(""), configuration.tables(broker::kSubjectRulesKey));
    broker_options.random_seed = options.seed;
    std::vector<broker::LoadedProtocol> protocols = load_protocols(configuration);
    static_cast<void>(required(configuration.check()));

    store = std::move(*required(storage::EmbeddedStorage::open(files, {&writer, &reader, &janitor},
                                                               {.directory = "data", .segment_bytes = kSegmentBytes})));
    faulty_store = StorageFaults::wrap(*store);
    node = broker::Node::create(std::move(broker_options), shards, faulty_store ? *faulty_store : *store,
                                std::move(protocols), options.authorizer);
    for (const PluginInfo* plugin : options.plugins) {
      if (plugin->default_port != 0) node->advertise(plugin->name, {{"127.0.0.1", plugin->default_port}});
    }
    static_cast<void>(required(broker.wait([this](Done<> done) { node->start(std::move(done)); })));
  }

  TestOptions options;
  storage::MemoryFileSystem files;
  sim::Simulation simulation;
  sim::SimulatedLoop& writer = simulation.add_loop();
  sim::SimulatedLoop& reader = simulation.add_loop();
  sim::SimulatedLoop& janitor = simulation.add_loop();
  std::vector<Loop*> shards;
  std::vector<Broker*> brokers;
  std::unique_ptr<storage::EmbeddedStorage> store;
  std::unique_ptr<Storage> faulty_store;
  std::unique_ptr<broker::Node> node;
  std::set<MemoryTransport*> transports;
  std::size_t connections = 0;
  std::uint64_t power_cuts = 0;
};

TestBroker::TestBroker(TestOptions options) : state_(std::make_unique<State>(std::move(options))) {
  state_->start(*this);
}

TestBroker::~TestBroker() = default;

std::unique_ptr<Peer> TestBroker::connect(std::string_view handler) {
  const std::vector<const PluginInfo*>& plugins = state_->options.plugins;
  const auto plugin =
      std::find_if(plugins.begin(), plugins.end(), [handler](const PluginInfo* p) { return p->name == handler; });
  if (plugin == plugins.end()) throw std::runtime_error(concat("no plugin is named ", quote(handler)));
  const std::size_t shard = state_->connections++ % state_->shards.size();
  return std::make_unique<TestPeer>(
      state_->simulation, state_->transports, *state_->shards[shard], Endpoint{"127.0.0.1", (*plugin)->default_port},
      [&](Transport& transport) { return state_->node->handler(shard, handler).accept(transport); });
}

std::unique_ptr<Peer> TestBroker::connect_websocket(HttpRequest request) {
  const std::size_t shard = state_->connections++ % state_->shards.size();
  const WebSocketRoute* route = state_->node->find_websocket_route(shard, request);
  if (route == nullptr || (route->refuse && route->refuse(request))) return nullptr;
  return std::make_unique<TestPeer>(state_->simulation, state_->transports, *state_->shards[shard],
                                    Endpoint{"127.0.0.1", kHttpPort},
                                    [&](Transport& transport) { return route->accept(request, transport); });
}

std::unique_ptr<Client> TestBroker::client(std::size_t shard) {
  const std::string_view user = state_->node->secured(shard) ? kInternalUser : kTestHandler;
  return state_->brokers.at(shard)->connect({std::string(user), std::string(kDefaultNamespace)}, nullptr);
}

HttpResponse TestBroker::http(HttpRequest request) {
  return *wait<HttpResponse>([&](Done<HttpResponse> done) {
    state_->node->serve_http(0, std::move(request),
                             [done = std::move(done)](HttpResponse response) { done(std::move(response)); });
  });
}

void TestBroker::run() { state_->simulation.run(); }

bool TestBroker::step() { return state_->simulation.step(); }

void TestBroker::advance(Duration time) { state_->simulation.advance(time); }

void TestBroker::skip(Duration time) { state_->simulation.skip(time); }

Timestamp TestBroker::now() const { return state_->simulation.now(); }

void TestBroker::hold_disk(bool held) {
  state_->writer.hold(held);
  if (!held) run();
}

void TestBroker::start_moving() {
  state_->node->move_everything([] {});
}

void TestBroker::move_everything() {
  start_moving();
  run();
}

void TestBroker::restart() {
  state_->hang_up_all();
  state_->writer.hold(false);
  static_cast<void>(wait([this](Done<> done) { state_->node->stop([done = std::move(done)] { done({}); }); }));
  static_cast<void>(wait([this](Done<> done) { state_->store->stop([done = std::move(done)] { done({}); }); }));
  state_->end_process();
  state_->start(*this);
}

void TestBroker::cut_power() {
  state_->end_process();
  state_->files.cut_power(state_->options.seed + state_->power_cuts++);
  state_->start(*this);
}

std::int64_t TestBroker::disk_bytes() const { return state_->files.total_bytes(); }

void TestBroker::publish(std::string_view topic, const std::vector<Record>& records) {
  const std::unique_ptr<Client> writer = client();
  const TopicPtr opened = *required(wait<TopicPtr>([&](Done<TopicPtr> done) {
    writer->open_topic({{std::string(kDefaultNamespace), std::string(topic)}}, std::move(done));
  }));
  Status outcome;
  const std::unique_ptr<Publisher> publisher =
      writer->publisher({.on_settled = [&outcome](Ticket, Ticket, const Status& status) {
        if (!status) outcome = status;
      }});
  for (const Record& record : records) publisher->publish(opened, record, std::nullopt);
  run();
  static_cast<void>(required(outcome));
}

std::vector<EntryPtr> TestBroker::entries(std::string_view topic, PartitionIndex partition) {
  const std::unique_ptr<Client> looker = client();
  const Result<TopicPtr> found = looker->find_topic(TopicName{std::string(kDefaultNamespace), std::string(topic)});
  if (!found) return {};
  const std::unique_ptr<Reader> reader = std::move(*required(looker->reader(*found, partition)));
  const PartitionStatus status = *required(wait<PartitionStatus>([&](auto done) { reader->status(std::move(done)); }));
  std::vector<EntryPtr> all;
  for (Offset next = status.start; next < status.stable; next = all.back()->end_offset()) {
    const Result<ReadResult> read =
        required(wait<ReadResult>([&](auto done) { reader->read(next, 1 << 20, std::move(done)); }));
    all.insert(all.end(), read->entries.begin(), read->entries.end());
  }
  return all;
}

std::vector<std::string> TestBroker::values(std::string_view topic, PartitionIndex partition) {
  std::vector<std::string> all;
  for (const EntryPtr& entry : entries(topic, partition)) {
    const RecordsPtr records = *required(decode(entry));
    for (const Record& record : records->all()) all.emplace_back(record.value.value_or(""));
  }
  return all;
}

}  // namespace braid::testing
