find_package(nlohmann_json CONFIG REQUIRED)
target_sources(braid_amqp_objects PRIVATE
  call.cpp connection_routes.cpp definitions_file.cpp listing.cpp object_routes.cpp operations.cpp shapes.cpp
  status_routes.cpp user_routes.cpp)
target_link_libraries(braid_amqp_objects PRIVATE nlohmann_json::nlohmann_json)

braid_test(amqp_management
  SOURCES tests/api_test.cpp tests/connections_test.cpp tests/policies_test.cpp tests/securing_test.cpp tests/users_test.cpp
    ../tests/wire_client.cpp
  USES braid::amqp braid::testkit)
