#pragma once
#include <cstdint>
#include <memory>

#include "access/realm.h"
#include "braid/topic.h"

namespace braid::broker {

struct Shard;

// Ties one shard to its copy of the users and permissions, and ends what a change to them forbids.
class Gatekeeper final : private access::Surroundings {
 public:
  explicit Gatekeeper(Shard& shard);
  ~Gatekeeper() override;

  access::Realm& realm() const { return *realm_; }
  const Authorizer& authorizer() const;
  // Whether each record that the user writes to the topic must be asked about.
  bool checks_subjects(const Identity& identity, const TopicName& topic) const;
  // Rises with every change.
  std::uint64_t version() const { return version_; }
  void on_rights_changed() override;

 private:
  Loop& loop() override;
  std::size_t shard() const override;
  Metrics& metrics() override;
  RoutingTable& open_table(std::string name, Callback<void(std::span<const RoutingChange>)> on_changes) override;
  bool administers_tenant(std::string_view user, std::string_view tenant) const override;
  void drop_admin_roles(const std::string& user, Done<> done) override;
  void on_user_deleted(std::string_view user) override;
  bool may_hold(std::string_view space, std::string_view topic, std::string_view filter) const override;

  void sweep();

  Shard& shard_;
  std::uint64_t version_ = 0;
  std::unique_ptr<Timer> sweeping_;
  Duration next_sweep_{0};
  std::unique_ptr<access::Realm> realm_;
};

}  // namespace braid::broker
