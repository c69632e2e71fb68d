find_package(nlohmann_json CONFIG REQUIRED)
target_sources(braid_native_objects PRIVATE
  consumer.cpp dead_letters.cpp held_messages.cpp iso_time.cpp json.cpp message_id.cpp producer.cpp pushed_message.cpp
  request.cpp routes.cpp session.cpp topic_writer.cpp)
target_link_libraries(braid_native_objects PRIVATE nlohmann_json::nlohmann_json)

braid_test(native_websocket
  SOURCES tests/consumer_test.cpp tests/producer_test.cpp ../tests/wire_client.cpp
  USES braid::native braid::testkit)
