# What braid/users.h and braid/rabbitmq_access.h declare, as part of libbraid.so.
target_sources(braid_sdk PRIVATE
  sdk/foreign_hash.cpp sdk/rabbitmq_definitions.cpp sdk/rabbitmq_permissions.cpp sdk/rabbitmq_vhosts.cpp
  sdk/validation.cpp)

find_package(OpenSSL 3 REQUIRED)
find_package(nlohmann_json CONFIG REQUIRED)
find_library(ARGON2_LIBRARY argon2 REQUIRED)
find_path(JWT_INCLUDE_DIR jwt/algorithm.hpp REQUIRED)

braid_module(access
  SOURCES
    crypto.cpp directory.cpp editor.cpp grant_index.cpp hasher.cpp logins.cpp options.cpp pacer.cpp passwords.cpp
    planner.cpp realm.cpp rights.cpp rule.cpp ruling.cpp scram.cpp scram_login.cpp stored_form.cpp tokens.cpp
    users_handle.cpp
  USES braid::sdk
  HIDES nlohmann_json::nlohmann_json OpenSSL::Crypto ${ARGON2_LIBRARY})
target_include_directories(braid_access SYSTEM PRIVATE ${JWT_INCLUDE_DIR})

braid_test(access
  SOURCES
    tests/connections_test.cpp tests/passwords_test.cpp tests/rights_test.cpp tests/tokens_test.cpp tests/users_test.cpp
  USES braid::access braid::broker braid::secrets braid::testkit)
