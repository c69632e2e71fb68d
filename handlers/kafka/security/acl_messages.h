#pragma once
#include <compare>
#include <cstdint>
#include <string>
#include <vector>

#include "kafka/admin/refusal.h"
#include "kafka/wire.h"

namespace braid::kafka {

// `any` and `match` are for filters only.
enum class AclResource : std::int8_t { unknown, any, topic, group, cluster, transactional_id, delegation_token, user };
enum class AclPattern : std::int8_t { unknown, any, match, literal, prefixed };
enum class AclPermission : std::int8_t { unknown, any, deny, allow };
enum class AclOperation : std::int8_t {
  unknown,
  any,
  all,
  read,
  write,
  create,
  remove,
  alter,
  describe,
  cluster_action,
  describe_configs,
  alter_configs,
  idempotent_write,
};

struct Acl {
  AclResource resource = AclResource::unknown;
  std::string name;
  AclPattern pattern = AclPattern::literal;
  std::string principal;
  std::string host;
  AclOperation operation = AclOperation::unknown;
  AclPermission permission = AclPermission::unknown;

  auto operator<=>(const Acl&) const = default;

  void fields(Wire& wire) {
    wire(resource);
    wire(name);
    wire(pattern, 1);
    wire(principal);
    wire(host);
    wire(operation);
    wire(permission);
  }
};

// Null matches anything.
struct AclFilter {
  AclResource resource = AclResource::unknown;
  NullableString name;
  AclPattern pattern = AclPattern::literal;
  NullableString principal;
  NullableString host;
  AclOperation operation = AclOperation::unknown;
  AclPermission permission = AclPermission::unknown;

  void fields(Wire& wire) {
    wire(resource);
    wire(name);
    wire(pattern, 1);
    wire(principal);
    wire(host);
    wire(operation);
    wire(permission);
  }
};

struct DescribeAclsRequest : AclFilter {};

struct DescribeAclsResponse {
  struct Entry {
    std::string principal;
    std::string host;
    AclOperation operation = AclOperation::unknown;
    AclPermission permission = AclPermission::unknown;

    void fields(Wire& wire) {
      wire(principal);
      wire(host);
      wire(operation);
      wire(permission);
    }
  };

  struct Resource {
    AclResource resource = AclResource::unknown;
    std::string name;
    AclPattern pattern = AclPattern::literal;
    std::vector<Entry> entries;

    void fields(Wire& wire) {
      wire(resource);
      wire(name);
      wire(pattern, 1);
      wire(entries);
    }
  };

  std::int32_t throttle_ms = 0;
  Refusal refusal;
  std::vector<Resource> resources;

  void fields(Wire& wire) {
    wire(throttle_ms);
    wire(refusal.code);
    wire(refusal.message);
    wire(resources);
  }
};

struct CreateAclsRequest {
  std::vector<Acl> acls;

  void fields(Wire& wire) { wire(acls); }
};

struct CreateAclsResponse {
  struct Outcome {
    Refusal refusal;

    void fields(Wire& wire) {
      wire(refusal.code);
      wire(refusal.message);
    }
  };

  std::int32_t throttle_ms = 0;
  std::vector<Outcome> outcomes;

  void fields(Wire& wire) {
    wire(throttle_ms);
    wire(outcomes);
  }
};

struct DeleteAclsRequest {
  std::vector<AclFilter> filters;

  void fields(Wire& wire) { wire(filters); }
};

struct DeleteAclsResponse {
  struct Matched {
    Refusal refusal;
    Acl acl;

    void fields(Wire& wire) {
      wire(refusal.code);
      wire(refusal.message);
      acl.fields(wire);
    }
  };

  struct Outcome {
    Refusal refusal;
    std::vector<Matched> matched;

    void fields(Wire& wire) {
      wire(refusal.code);
      wire(refusal.message);
      wire(matched);
    }
  };

  std::int32_t throttle_ms = 0;
  std::vector<Outcome> outcomes;

  void fields(Wire& wire) {
    wire(throttle_ms);
    wire(outcomes);
  }
};

}  // namespace braid::kafka
