braid_handler(mqtt SOURCES
  conversation.cpp fields.cpp flight_window.cpp grants.cpp group_calls.cpp group_home.cpp home_call.cpp inbound.cpp
  message.cpp outbound.cpp packet_writer.cpp packets.cpp plugin.cpp properties.cpp replay_start.cpp resumption.cpp
  scram_login.cpp session_calls.cpp session_home.cpp statistics.cpp subscriptions.cpp system_feed.cpp viewer.cpp)
find_package(OpenSSL REQUIRED)
braid_test(mqtt SOURCES
  tests/access_test.cpp tests/cleanup_test.cpp tests/model_test.cpp tests/protocol_test.cpp tests/replay_test.cpp
  tests/session_test.cpp tests/shared_test.cpp tests/system_test.cpp tests/version5_session_test.cpp
  tests/version5_test.cpp
  USES braid::mqtt braid::testkit OpenSSL::Crypto)
