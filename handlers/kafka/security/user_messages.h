#pragma once
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "kafka/admin/refusal.h"
#include "kafka/wire.h"

namespace braid::kafka {

enum class ScramMechanism : std::int8_t { unknown, sha256, sha512 };

struct DescribeScramRequest {
  struct Named {
    std::string name;

    void fields(Wire& wire) { wire(name); }
  };

  std::optional<std::vector<Named>> users;

  void fields(Wire& wire) { wire(users); }
};

struct DescribeScramResponse {
  struct Credential {
    ScramMechanism mechanism = ScramMechanism::unknown;
    std::int32_t iterations = 0;

    void fields(Wire& wire) {
      wire(mechanism);
      wire(iterations);
    }
  };

  struct Outcome {
    std::string user;
    Refusal refusal;
    std::vector<Credential> credentials;

    void fields(Wire& wire) {
      wire(user);
      wire(refusal.code);
      wire(refusal.message);
      wire(credentials);
    }
  };

  std::int32_t throttle_ms = 0;
  Refusal refusal;
  std::vector<Outcome> outcomes;

  void fields(Wire& wire) {
    wire(throttle_ms);
    wire(refusal.code);
    wire(refusal.message);
    wire(outcomes);
  }
};

struct AlterScramRequest {
  struct Deletion {
    std::string user;
    ScramMechanism mechanism = ScramMechanism::unknown;

    void fields(Wire& wire) {
      wire(user);
      wire(mechanism);
    }
  };

  struct Upsertion {
    std::string user;
    ScramMechanism mechanism = ScramMechanism::unknown;
    std::int32_t iterations = 0;
    Blob salt;
    Blob salted_password;

    void fields(Wire& wire) {
      wire(user);
      wire(mechanism);
      wire(iterations);
      wire(salt);
      wire(salted_password);
    }
  };

  std::vector<Deletion> deletions;
  std::vector<Upsertion> upsertions;

  void fields(Wire& wire) {
    wire(deletions);
    wire(upsertions);
  }
};

struct AlterScramResponse {
  struct Outcome {
    std::string user;
    Refusal refusal;

    void fields(Wire& wire) {
      wire(user);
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

struct QuotaEntity {
  std::string type;
  NullableString name;

  void fields(Wire& wire) {
    wire(type);
    wire(name);
  }
};

struct DescribeClientQuotasRequest {
  struct Component {
    std::string type;
    std::int8_t match_type = 0;
    NullableString match;

    void fields(Wire& wire) {
      wire(type);
      wire(match_type);
      wire(match);
    }
  };

  std::vector<Component> components;
  bool strict = false;

  void fields(Wire& wire) {
    wire(components);
    wire(strict);
  }
};

struct DescribeClientQuotasResponse {
  std::int32_t throttle_ms = 0;
  Refusal refusal;
  std::vector<std::int8_t> no_entries;

  void fields(Wire& wire) {
    wire(throttle_ms);
    wire(refusal.code);
    wire(refusal.message);
    wire(no_entries);
  }
};

struct AlterClientQuotasRequest {
  struct Edit {
    std::string key;
    std::int64_t bits_of_value = 0;
    bool removes = false;

    void fields(Wire& wire) {
      wire(key);
      wire(bits_of_value);
      wire(removes);
    }
  };

  struct Entry {
    std::vector<QuotaEntity> entity;
    std::vector<Edit> edits;

    void fields(Wire& wire) {
      wire(entity);
      wire(edits);
    }
  };

  std::vector<Entry> entries;
  bool validate_only = false;

  void fields(Wire& wire) {
    wire(entries);
    wire(validate_only);
  }
};

struct AlterClientQuotasResponse {
  struct Outcome {
    Refusal refusal;
    std::vector<QuotaEntity> entity;

    void fields(Wire& wire) {
      wire(refusal.code);
      wire(refusal.message);
      wire(entity);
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
