#include "broker/node.h"

#include <stdexcept>

#include "braid/logging.h"
#include "braid/monitor.h"
#include "braid/operations.h"
#include "broker/coordinator.h"
#include "broker/coordinator_calls.h"
#include "broker/gatekeeper.h"
#include "broker/handler_gateway.h"
#include "broker/handler_hooks.h"
#include "broker/home_host.h"
#include "broker/namespaces.h"
#include "broker/partition_host.h"
#include "broker/presence.h"
#include "broker/rates.h"
#include "broker/registrar.h"
#include "broker/routing_tables.h"
#include "broker/schema_store.h"
#include "broker/shard.h"
#include "broker/stored_form.h"
#include "broker/subject_history.h"
#include "broker/subscribers.h"

namespace braid::broker {
namespace {

constexpr std::string_view kIdentityKey = "broker";

using Step = Callback<void(Done<>)>;

// Runs the steps one after another, until one fails.
void run_steps(std::shared_ptr<std::vector<Step>> steps, std::size_t next, Done<> done) {
  if (next == steps->size()) return done({});
  const Step& step = (*steps)[next];
  step([steps, next, done = std::move(done)](const Status& status) mutable {
    status ? run_steps(std::move(steps), next + 1, std::move(done)) : done(status);
  });
}

template <typename... Steps>
void in_sequence(Done<> done, Steps... steps) {
  auto all = std::make_shared<std::vector<Step>>();
  (all->emplace_back(std::move(steps)), ...);
  run_steps(std::move(all), 0, std::move(done));
}

// A move or a stop must go on whatever became of one of its parts.
Done<> logging_failure(Done<> done) {
  return [done = std::move(done)](const Status& status) {
    if (!status) write_log(LogLevel::error, status.error().message);
    done({});
  };
}

class LocalNode final : public Node {
 public:
  LocalNode(Options options, const std::vector<Loop*>& loops, Storage& storage, std::vector<LoadedProtocol> protocols,
            const Authorizer* authorizer)
      : protocols_(std::move(protocols)), tenants_(loops.size()) {
    commons_.options = std::move(options);
    commons_.authorizer = authorizer;
    commons_.bank = &bank_;
    commons_.seats = &seats_;
    commons_.configured_namespaces.insert(commons_.options.namespaces.begin(), commons_.options.namespaces.end());
    commons_.configured_namespaces.emplace(kDefaultNamespace);
    for (LoadedProtocol& protocol : protocols_) {
      if (protocol.default_namespace.empty()) protocol.default_namespace = kDefaultNamespace;
      commons_.configured_namespaces.insert(protocol.default_namespace);
    }

    Placement placement;
    for (std::size_t slot = 0; slot < kSlots; ++slot) placement[slot] = static_cast<std::uint8_t>(slot % loops.size());
    commons_.shards.resize(loops.size());
    for (std::size_t index = 0; index < loops.size(); ++index) {
      commons_.shards[index] = std::make_unique<Shard>(commons_, index, *loops[index], storage, placement);
      commons_.shards[index]->router.pause();
    }
    registrar_ = std::make_unique<Registrar>(first());
    routing_ = std::make_unique<RoutingHub>(first());
    commons_.registrar = registrar_.get();
    commons_.routing = routing_.get();
  }

  ~LocalNode() override {
    for (const auto& shard : commons_.shards) shard->return_path->shard = nullptr;
    for (const auto& shard : commons_.shards) shard->homes->abandon();
    for (const auto& shard : commons_.shards) {
      shard->topic_users_sources.clear();
      shard->meters->forget_gauges();
      for (const auto& [handler, hooks] : shard->hooks) *hooks = {};
    }
    for (Tenants& tenants : tenants_) {
      tenants.routes.clear();
      tenants.handlers.clear();
    }
  }

  void advertise(std::string handler, AdvertisedListener listener) override {
    commons_.listeners[std::move(handler)].push_back(std::move(listener));
  }

  void set_host_reporter(Callback<HostReport()> report) override { commons_.report_host = std::move(report); }

  void begin_draining() override {
    commons_.draining = true;
    for (const auto& shard : commons_.shards) shard->loop.post([&rates = *shard->rates] { rates.on_draining(); });
  }

  void start(Done<> done) override {
    const auto load_routing = [this](Done<> loaded) {
      routing_->load([this,
                      loaded = std::move(loaded)](Result<std::shared_ptr<const RoutingSnapshot>> snapshot) mutable {
        if (!snapshot) return loaded(snapshot.error());
        first().on_every_shard(
            [this, snapshot = *snapshot](Shard& shard, Done<> started) { started(start_handlers(shard, snapshot)); },
            std::move(loaded));
      });
    };
    const auto schedule_moves = [this](Done<> scheduled) {
      move_timer_ = first().loop.make_timer([this] { move_everything([this] { arm_move_timer(); }); });
      arm_move_timer();
      scheduled({});
    };
    in_sequence(
        std::move(done), [this](Done<> counted) { count_start(std::move(counted)); },
        [this](Done<> loaded) { registrar_->load(std::move(loaded)); },
        [this](Done<> loaded) { load_subject_map(std::move(loaded)); }, load_routing,
        everywhere([](Shard& shard, Done<> loaded) { shard.partitions->start(std::move(loaded)); }),
        everywhere([](Shard& shard, Done<> loaded) { shard.homes->load(SlotSet().set(), std::move(loaded)); }),
        resume(), schedule_moves);
  }

  void move_everything(Task done) override {
    one_at_a_time(std::move(done), [this](Done<> moved) {
      Placement placement = first().router.placement();
      for (std::uint8_t& owner : placement) owner = static_cast<std::uint8_t>((owner + 1) % commons_.shards.size());
      move(SlotSet().set(), placement, std::move(moved));
    });
  }

  void stop(Task done) override {
    one_at_a_time(std::move(done), [this](Done<> stopped) {
      stopped_ = true;
      registrar_->expect_stop();
      move_timer_.reset();
      in_sequence(std::move(stopped), pause(),
                  unload(SlotSet().set(), std::make_shared<std::vector<HandOver>>(commons_.shards.size())),
                  everywhere([](Shard& shard, Done<> quiet) {
                    shard.partitions->stop_housekeeping();
                    quiet({});
                  }),
                  [this](Done<> closed) { routing_->close(logging_failure(std::move(closed))); });
    });
  }

  Handler& handler(std::size_t shard, std::string_view name) override {
    const auto found = tenants_.at(shard).handlers.find(name);
    if (found == tenants_[shard].handlers.end()) throw std::out_of_range(concat("no handler is named ", quote(name)));
    return *found->second;
  }

  bool secured(std::size_t shard) const override { return commons_.shards.at(shard)->gatekeeper->realm().secured(); }

  void authenticate(std::size_t shard, Credentials credentials, Done<Identity> done) override {
    commons_.shards.at(shard)->gatekeeper->realm().authenticate(std::move(credentials), "http",
                                                                std::string(kDefaultNamespace), std::move(done));
  }

  std::int64_t appends_under_way(std::size_t shard) const override {
    return commons_.shards.at(shard)->appends_under_way;
  }

  void serve_http(std::size_t shard, HttpRequest request, HttpRespond respond) override {
    tenants_.at(shard).routes.serve(std::move(request), std::move(respond));
  }

  const WebSocketRoute* find_websocket_route(std::size_t shard, HttpRequest& request) override {
    return tenants_.at(shard).routes.find_websocket(request);
  }

 private:
  // What the handlers have on one shard.
  struct Tenants {
    HttpRoutes routes;
    std::vector<std::unique_ptr<Broker>> gateways;
    std::map<std::string, std::unique_ptr<Handler>, std::less<>> handlers;
  };

  Shard& first() const { return *commons_.shards.front(); }

  template <typename Work>
  Step everywhere(Work work) {
    return [this, work](Done<> done) { first().on_every_shard(work, std::move(done)); };
  }

  Step pause() {
    return everywhere([](Shard& shard, Done<> paused) {
      shard.router.pause();
      paused({});
    });
  }

  Step resume() {
    return everywhere([](Shard& shard, Done<> resumed) {
      shard.router.resume();
      resumed({});
    });
  }

  Step unload(const SlotSet& slots, std::shared_ptr<std::vector<HandOver>> hand_overs) {
    return everywhere([slots, hand_overs](Shard& shard, Done<> unloaded) {
      Join both(
          logging_failure([hand_overs, unloaded = std::move(unloaded)](const Status& status) { unloaded(status); }));
      shard.homes->unload(slots, both.part());
      shard.partitions->unload(slots, (*hand_overs)[shard.index], both.part());
    });
  }

  // Once every shard has paused, all earlier requests have reached the old owners, so these can
  // finish them and leave. The new owners are ready before any shard resumes.
  void move(const SlotSet& slots, const Placement& placement, Done<> done) {
    const auto hand_overs = std::make_shared<std::vector<HandOver>>(commons_.shards.size());
    const auto take_over = [slots, placement, hand_overs](Shard& shard, Done<> taken) {
      shard.router.place(placement);
      Join all(logging_failure(std::move(taken)));
      for (HandOver& hand_over : *hand_overs) shard.partitions->take_over(hand_over, all.part());
      shard.homes->load(slots, all.part());
    };
    in_sequence(std::move(done), pause(), unload(slots, hand_overs), everywhere(take_over), resume());
  }

  void one_at_a_time(Task done, Step work) {
    queued_.emplace_back([this, work = std::move(work), done = std::move(done)]() mutable {
      Done<> finished = [this, done = std::move(done)](const Status&) {
        queued_.pop_front();
        if (!queued_.empty()) run_next_queued();
        done();
      };
      stopped_ ? first().reply(Errc::unavailable, std::move(finished))({}) : work(std::move(finished));
    });
    if (queued_.size() == 1) run_next_queued();
  }

  void run_next_queued() {
    const Task next = std::move(queued_.front());
    next();
  }

  void arm_move_timer() {
    if (move_timer_ && commons_.options.move_interval > Duration{0}) move_timer_->arm(commons_.options.move_interval);
  }

  void count_start(Done<> done) {
    first().metadata->get(std::string(kIdentityKey), [this, done = std::move(done)](Result<MetaItem> stored) mutable {
      if (!stored) return done(stored.error());
      if (stored->version != kAbsent) {
        ByteReader in = read_versioned(stored->value);
        commons_.incarnation = in.varint();
        commons_.cluster_id = in.sized();
        if (!in.ok()) return done(unreadable("the broker's identity"));
      }
      ++commons_.incarnation;
      registrar_->seed();
      if (commons_.cluster_id.empty()) commons_.cluster_id = to_hex(bytes_of(registrar_->new_id()));
      std::string value = versioned();
      ByteWriter out(value);
      out.varint(commons_.incarnation);
      out.sized(commons_.cluster_id);
      first().metadata->put(
          std::string(kIdentityKey), std::move(value), stored->version,
          [done = std::move(done)](const Result<MetaVersion>& put) { done(put ? Status() : put.error()); });
    });
  }

  void load_subject_map(Done<> done) {
    recall_former_rules(first(), [this, done = std::move(done)](Result<std::vector<FormerRules>> former) {
      if (!former) return done(former.error());
      commons_.subjects = &subjects_.emplace(commons_.options.subject_rules, std::move(*former));
      done({});
    });
  }

  Status start_handlers(Shard& shard, const std::shared_ptr<const RoutingSnapshot>& snapshot) {
    Tenants& tenants = tenants_[shard.index];
    std::string starting = "the broker";
    shard.routing->set_snapshot(snapshot);
    try {
      shard.namespaces->open_table();
      shard.gatekeeper->realm().open_tables();
      shard.subscribers->open_table();
      shard.schemas->open_table();
      shard.homes->add_kind(std::string(kCoordinatorKind),
                            [&shard](HomeContext& context) { return make_coordinator(shard, context); });
      for (const LoadedProtocol& protocol : protocols_) {
        starting = concat("handler ", quote(protocol.name));
        Broker& gateway = *tenants.gateways.emplace_back(make_gateway(shard, protocol, tenants.routes));
        std::unique_ptr<Handler> handler = protocol.protocol->start(gateway);
        if (!handler) throw std::runtime_error("it made no Handler");
        tenants.handlers[protocol.name] = std::move(handler);
      }
    } catch (const std::exception& failure) {
      return Error{Errc::unavailable, concat(starting, " cannot start: ", failure.what())};
    }
    shard.routing->set_snapshot(nullptr);
    return {};
  }

  Bank bank_;
  Seats seats_;
  std::vector<LoadedProtocol> protocols_;
  std::optional<SubjectMap> subjects_;
  Commons commons_;
  std::unique_ptr<Registrar> registrar_;
  std::unique_ptr<RoutingHub> routing_;
  std::vector<Tenants> tenants_;
  std::unique_ptr<Timer> move_timer_;
  std::list<Task> queued_;  // Moves and the stop; the first is under way.
  bool stopped_ = false;
};

}  // namespace

std::unique_ptr<Node> Node::create(Options options, std::vector<Loop*> shards, Storage& storage,
                                   std::vector<LoadedProtocol> protocols, const Authorizer* authorizer) {
  return std::make_unique<LocalNode>(std::move(options), shards, storage, std::move(protocols), authorizer);
}

}  // namespace braid::broker
