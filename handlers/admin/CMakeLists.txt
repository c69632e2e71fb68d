find_package(nlohmann_json CONFIG REQUIRED)

braid_handler(admin
  SOURCES
    backlog.cpp call.cpp cluster_routes.cpp entries.cpp failure.cpp json.cpp message_routes.cpp plugin.cpp
    policy_routes.cpp schema_routes.cpp stats_routes.cpp subscription_routes.cpp tenancy_routes.cpp topic_routes.cpp
    topics.cpp unsupported_routes.cpp
  USES nlohmann_json::nlohmann_json)
add_subdirectory(access)
add_subdirectory(dashboard)
add_subdirectory(monitoring)
add_subdirectory(own)

braid_test(admin
  SOURCES
    tests/access_test.cpp tests/description_test.cpp tests/doctor_test.cpp tests/schemas_test.cpp tests/tenancy_test.cpp
    tests/topics_test.cpp
  USES braid::admin braid::testkit)

braid_test(admin_protocols SOURCES tests/protocols_test.cpp ../tests/parties.cpp
  USES braid::admin braid::testkit ${CMAKE_DL_LIBS})
if(BRAID_TESTS)
  target_sources(admin_test PRIVATE tests/monitoring_test.cpp)
  target_compile_definitions(admin_protocols_test PRIVATE PLUGIN_DIRECTORY="$<TARGET_FILE_DIR:braid-kafka>")
  add_dependencies(admin_protocols_test braid-amqp braid-kafka braid-mqtt braid-native)

  add_test(NAME admin_contract COMMAND ${PROJECT_SOURCE_DIR}/build/venv/bin/python -B -m unittest
    WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}/tests/contract)
  set_tests_properties(admin_contract PROPERTIES LABELS acceptance TIMEOUT 600
    ENVIRONMENT "BUILD_DIRECTORY=${PROJECT_BINARY_DIR}")
endif()
