// The import and export of RabbitMQ's definitions.json.
#include <algorithm>
#include <array>

#include "amqp/management/operations.h"
#include "amqp/management/shapes.h"

namespace braid::amqp::management {
namespace {

constexpr std::size_t kItemsAtOnce = 64;
constexpr std::size_t kPoliciesInOneChange = 256;
constexpr std::size_t kMaxItems = 500'000;
// A definitions file has operator policies among its parameters.
constexpr std::string_view kOperatorPolicy = "operator_policy";

constexpr const char* kGlobalParameters = "global_parameters";
constexpr auto kAccessSections = std::to_array({"users", "permissions", "topic_permissions"});
constexpr auto kOwnSections = std::to_array({"vhosts", "parameters", "policies", "exchanges", "queues", "bindings"});

// They say where the file is from, or describe the vhost of a file that has only one.
constexpr auto kPreamble = std::to_array<std::string_view>(
    {"rabbit_version", "rabbitmq_version", "product_name", "product_version", "rabbitmq_definition_format",
     "original_cluster_name", "original_vhost_name", "explanation", "description", "metadata"});

// For naming an item that may be malformed.
std::string label(const Json& item, const char* name) {
  const Json& value = field(item, name);
  return value.is_string() ? value.get<std::string>() : "";
}

// RabbitMQ's import takes it so, unlike its PUT.
template <typename Definition>
Definition durable_by_default(const Json& item, Definition definition) {
  if (field(item, "durable").is_null()) definition.durable = true;
  return definition;
}

// Asked first, so that nobody else can have all the file's patterns compiled.
Status may_load(const Client& client, const Json& sections) {
  if (sections.contains("users")) return client.authorize(Action::admin, kWholeBroker);
  for (const Json& section : sections) {
    for (const Json& item : section) {
      const std::string space = rabbitmq::namespace_of(label(item, "vhost"), client.identity().space);
      if (Status allowed = client.authorize(Action::admin, {"namespace", space}); !allowed) return allowed;
    }
  }
  return {};
}

// Applies a file section by section. An item that fails is listed, and the others go on.
class Import : public std::enable_shared_from_this<Import> {
 public:
  explicit Import(Call& call) : call_(call), file_(body_of(call)) {}

  void start() {
    check_sections();
    list_foreign_items();
    add_users([self = shared_from_this()] { self->add_vhosts(); });
  }

 private:
  using Step = void (Import::*)(const Scope&, const Json&, const Next&);

  struct PolicyBatch {
    std::string vhost;
    std::vector<Policy> policies;
  };

  // All or none. They come first, so that the queues and bindings of a file that secures the broker have an owner.
  void add_users(const Next& then) {
    Json sections = Json::object();
    for (const char* key : kAccessSections) {
      if (!field(file_, key).empty()) sections[key] = std::move(file_[key]);
    }
    if (sections.empty()) return then();
    const auto give_up = [this, then](std::string_view reason) {
      not_applied_.add("section", "", "users and permissions", reason);
      then();
    };
    if (call_.has("vhost")) return give_up("only /api/definitions takes them");
    const Scope own = call_.own_scope();
    if (const Status allowed = may_load(own.caller.client(), sections); !allowed)
      return give_up(allowed.error().message);
    Result<rabbitmq::Import> read = rabbitmq::read_definitions(text_of(sections), call_.identity().space);
    if (!read) return give_up(read.error().message);
    rabbitmq::spare_superusers(own.caller.client().users(), *read);
    for (const std::string& warning : read->warnings) not_applied_.add("access", "", "", warning);
    const std::vector<UserChange>& users = read->change.users;
    if (users.empty() && read->permissions == 0) return then();

    const auto first = std::ranges::find(users, std::optional(true), &UserChange::superuser);
    const bool secures = first != users.end() && !call_.broker().authenticator().secured();
    const auto on_changed = [this, give_up, then, administrator = secures ? first->name : ""](const Status& outcome) {
      if (!outcome) return give_up(outcome.error().message);
      if (!administrator.empty()) call_.continue_as(administrator);
      then();
    };
    own.caller.client().users().change_all(std::move(read->change), own.then<void>(on_changed));
  }

  void add_vhosts() {
    // Policies come before queues, which then have their settings from the start.
    each("vhosts", "vhost", &Import::add_vhost, [this] {
      each("parameters", "parameter", &Import::note_parameter, [this] {
        each("policies", "policy", &Import::note_policy, [this] { set_policies([this] { add_objects(); }); });
      });
    });
  }

  void check_sections() {
    if (call_.request().body.empty()) bad_request("the body is empty");
    std::size_t items = 0;
    const auto check_list = [&](const char* key) {
      const Json& section = field(file_, key);
      const bool sound =
          section.is_array() && std::all_of(section.begin(), section.end(), std::mem_fn(&Json::is_object));
      if (!sound && !section.is_null()) bad_request('"', key, "\" must be a list of objects");
      items += section.size();
    };
    for (const char* key : kOwnSections) check_list(key);
    for (const char* key : kAccessSections) check_list(key);
    check_list(kGlobalParameters);
    if (items + file_.size() > kMaxItems) bad_request("a definitions file may have ", kMaxItems, " items");
    if (!call_.has("vhost")) {
      if (field(file_, "rabbitmq_definition_format") != "single_virtual_host") return;
      bad_request("these are the definitions of a single vhost; send them to /api/definitions/VHOST");
    }
    const std::string vhost = call_.scope().name;
    // The file of a single vhost describes it at the top.
    if (field(file_, "metadata").is_object()) {
      Json item;
      item["name"] = vhost;
      item["metadata"] = file_["metadata"];
      file_["vhosts"].push_back(std::move(item));
    }
  }

  void list_foreign_items() {
    for (auto at = file_.begin(); at != file_.end(); ++at) {
      const std::string_view key = at.key();
      const auto is_among = [key](const auto& keys) { return std::ranges::count(keys, key) != 0; };
      if (key == kGlobalParameters) {
        for (const Json& item : *at) {
          not_applied_.add("global-parameter", "", label(item, "name"), "Braid has no global parameters");
        }
      } else if (!at->empty() && !is_among(kOwnSections) && !is_among(kAccessSections) && !is_among(kPreamble)) {
        not_applied_.add("section", "", key, "Braid does not know this part of a definitions file");
      }
    }
  }

  // The path's vhost takes the place of those in the file.
  void each(const char* section, std::string_view kind, Step step, const Next& then) {
    const Json& items = field(file_, section);
    const auto piece = [this, &items, kind, step](std::size_t index, const Next& next) {
      const Json& item = items[index];
      const char* vhost_field = kind == "vhost" ? "name" : "vhost";
      const std::string vhost = call_.has("vhost") ? call_.parameter("vhost") : label(item, vhost_field);
      const OnFailure list = [this, &item, kind, vhost, next](const Failure& failure) {
        const std::string name = kind == "binding" ? concat(label(item, "source"), " -> ", label(item, "destination"),
                                                            " (", label(item, "routing_key"), ')')
                                                   : label(item, "name");
        not_applied_.add(kind, vhost, name, failure.what());
        next();
      };
      attempt(list, [&] {
        if (!call_.has("vhost")) read_text(item, vhost_field);
        (this->*step)(scope_for(kind == "vhost" ? "/" : vhost, list), item, next);
      });
    };
    call_.each(items.size(), kItemsAtOnce, piece, [self = shared_from_this(), then] { then(); });
  }

  Scope scope_for(const std::string& vhost, const OnFailure& on_failure) {
    std::optional<Scope> scope = call_.find_scope(vhost);
    if (!scope) bad_request("there is no vhost ", quote(vhost));
    scope->on_failure = on_failure;
    return std::move(*scope);
  }

  void add_vhost(const Scope& own, const Json& item, const Next& next) {
    const std::string name = read_text(item, "name");
    if (call_.has("vhost") && name != call_.parameter("vhost")) {
      bad_request("the import is into one vhost, which takes this one's contents");
    }
    if (!field(item, "limits").empty()) not_applied_.add("vhost", name, name, "its limits have no effect");
    declare_vhost(call_, own, name, read_metadata(item), [next](bool /*created*/) { next(); });
  }

  void note_parameter(const Scope& scope, const Json& item, const Next& next) {
    const std::string component = read_text(item, "component");
    if (component != kOperatorPolicy) bad_request("Braid has no component ", quote(component));
    note(scope, field(item, "value"), read_text(item, "name"), PolicyRank::operators);
    next();
  }

  void note_policy(const Scope& scope, const Json& item, const Next& next) {
    note(scope, item, read_text(item, "name"), PolicyRank::user);
    next();
  }

  // Files from RabbitMQ 3 have keys for mirroring, which must not cost a policy its other keys.
  void note(const Scope& scope, Json item, const std::string& name, PolicyRank rank) {
    const Json given = json_of_table(read_policy(item, name, rank).definition);
    std::string unknown;
    for (auto key = given.begin(); key != given.end(); ++key) {
      if (effect_of(key.key(), rank) != KeyEffect::unknown) continue;
      unknown += concat(unknown.empty() ? "unknown keys are left out: " : ", ", quote(key.key()));
      item["definition"].erase(key.key());
    }
    // In one entry, since each repeats the name, which may still be of any length.
    if (!unknown.empty()) not_applied_.add(name_of(rank), scope.name, name, unknown);
    Policy policy = read_policy(item, name, rank);
    if (const Status valid = check(policy); !valid) bad_request(valid.error().message);
    check_may_change(scope, policy);
    not_applied_.add_idle_keys(scope.name, policy);
    policies_[scope.name].push_back(std::move(policy));
  }

  void set_policies(const Next& then) {
    for (auto& [vhost, policies] : policies_) {
      for (std::size_t i = 0; i < policies.size(); ++i) {
        if (i % kPoliciesInOneChange == 0) batches_.push_back({vhost});
        batches_.back().policies.push_back(std::move(policies[i]));
      }
    }
    const auto piece = [this](std::size_t index, const Next& next) {
      const PolicyBatch& batch = batches_[index];
      const OnFailure list = [this, &batch, next](const Failure& failure) {
        for (const Policy& policy : batch.policies) {
          not_applied_.add(name_of(policy.rank), batch.vhost, policy.name, failure.what());
        }
        next();
      };
      change(scope_for(batch.vhost, list), batch.policies, next);
    };
    call_.each(batches_.size(), 1, piece, [self = shared_from_this(), then] { then(); });
  }

  void add_objects() {
    each("exchanges", "exchange", &Import::add_exchange, [this] {
      each("queues", "queue", &Import::add_queue,
           [this] { each("bindings", "binding", &Import::add_binding, [this] { not_applied_.answer(call_, 204); }); });
    });
  }

  void add_exchange(const Scope& scope, const Json& item, const Next& next) {
    declare(scope, durable_by_default(item, read_exchange(item, read_text(item, "name"))),
            [next](bool /*created*/) { next(); });
  }

  void add_queue(const Scope& scope, const Json& item, const Next& next) {
    declare(scope, durable_by_default(item, read_queue(item, read_text(item, "name"))),
            [next](bool /*created*/) { next(); });
  }

  void add_binding(const Scope& scope, const Json& item, const Next& next) {
    const std::string type = read_text(item, "destination_type");
    if (type != "queue" && type != "exchange") bad_request(R"("destination_type" must be queue or exchange)");
    const Binding ends{read_text(item, "source"), type == "exchange", read_text(item, "destination")};
    management::bind(scope, bindings_.read(item, ends, scope.vhost), next);
  }

  Call& call_;
  Json file_;
  NotApplied not_applied_;
  BindingReader bindings_;
  ByName<std::vector<Policy>> policies_;  // By vhost.
  std::vector<PolicyBatch> batches_;
};

// No file can declare a queue that belongs to a connection, or has a name that the broker chose.
bool is_exported(const Queue* queue) { return queue != nullptr && !queue->exclusive() && !is_reserved(queue->name); }

void export_vhost(const Scope& scope, bool with_name, Json& file) {
  const auto add = [&](const char* section, Json item) {
    if (with_name) item["vhost"] = scope.name;
    file[section].push_back(std::move(item));
  };
  for (const auto& [name, rule] : scope.vhost.policies().all(PolicyRank::user)) {
    if (scope.may_see(name_of(PolicyRank::user), name)) add("policies", json_of(rule.policy));
  }
  for (const auto& [name, rule] : scope.vhost.policies().all(PolicyRank::operators)) {
    if (!scope.may_see(name_of(PolicyRank::operators), name)) continue;
    Json parameter;
    parameter["component"] = kOperatorPolicy;
    parameter["name"] = name;
    parameter["value"] = json_of(rule.policy);
    parameter["value"].erase("name");
    add("parameters", std::move(parameter));
  }
  for (const auto& [name, exchange] : scope.vhost.exchanges()) {
    if (!exchange.predefined() && scope.may_see("exchange", name)) add("exchanges", json_of(exchange));
  }
  for (const auto& [name, queue] : scope.vhost.queues()) {
    if (is_exported(find_queue(scope, name))) add("queues", json_of(queue));
  }
  for (const auto& [key, binding] : scope.vhost.bindings()) {
    const bool exported = binding.to_exchange || is_exported(scope.vhost.queue(binding.destination));
    if (exported && may_see(scope, binding)) add("bindings", json_of(binding));
  }
}

// Users are left out: their hashes never leave the broker, and importing a user without one would clear the password.
void export_permissions(Call& call, Json& file) {
  const std::vector<Grant> grants = call.own_scope().caller.client().users().list_grants();
  const std::string& own = call.identity().space;
  file["permissions"] = file["topic_permissions"] = Json::array();
  for (const auto& each : rabbitmq::permissions_in(grants)) file["permissions"].push_back(json_of(each, own));
  for (const auto& each : rabbitmq::topic_permissions_in(grants))
    file["topic_permissions"].push_back(json_of(each, own));
}

void get_definitions(Call& call) {
  const bool whole = !call.has("vhost");
  Json file;
  file["product_name"] = "Braid";
  file["product_version"] = BRAID_VERSION;
  file["rabbit_version"] = file["rabbitmq_version"] = kRabbitVersion;
  file["rabbitmq_definition_format"] = whole ? "cluster" : "single_virtual_host";
  for (const char* section : kOwnSections) file[section] = Json::array();
  for (const Scope& scope : call.scopes()) {
    Json vhost = json_of(scope.vhost.metadata().value_or(VhostMetadata()));
    vhost["name"] = scope.name;
    if (whole) {
      file["vhosts"].push_back(std::move(vhost));
    } else {
      file.erase("vhosts");
      file["original_vhost_name"] = scope.name;
      file["metadata"] = vhost["metadata"];
    }
    export_vhost(scope, whole, file);
  }
  if (whole) export_permissions(call, file);
  answer(call, file);
}

void post_definitions(Call& call) { std::make_shared<Import>(call)->start(); }

}  // namespace

void add_definitions_routes(Api& api) {
  for (const char* path : {"/definitions", "/definitions/{vhost}"}) {
    api.route("GET", path, get_definitions);
    api.route("POST", path, post_definitions);
  }
}

}  // namespace braid::amqp::management
