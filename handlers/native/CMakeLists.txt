find_path(PROTOZERO_INCLUDE_DIR protozero/pbf_reader.hpp REQUIRED)
add_library(protozero INTERFACE IMPORTED)
target_include_directories(protozero INTERFACE ${PROTOZERO_INCLUDE_DIR})

braid_handler(native
  SOURCES acknowledger.cpp chunk_collector.cpp connection.cpp consumer_session.cpp courier.cpp fields.cpp login.cpp
          plugin.cpp positions.cpp producer_home.cpp producer_registry.cpp producer_session.cpp receipts.cpp
          replies.cpp schemas.cpp subscribe_request.cpp topic_lists.cpp topics.cpp transactions.cpp viewer.cpp
  USES protozero)

braid_test(native
  SOURCES tests/acknowledger_test.cpp tests/connection_test.cpp tests/consumer_test.cpp tests/producer_test.cpp
          tests/access_modes_test.cpp tests/chunks_test.cpp tests/sharing_test.cpp tests/transactions_test.cpp
          tests/login_test.cpp tests/schemas_test.cpp tests/wire_client.cpp
  USES braid::native braid::testkit)

add_subdirectory(websocket)
