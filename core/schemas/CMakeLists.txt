find_package(nlohmann_json CONFIG REQUIRED)
find_library(PROTOBUF_LIBRARY protobuf REQUIRED)
find_path(PROTOBUF_PARSER_INCLUDE_DIR google/protobuf/compiler/parser.h REQUIRED)

braid_module(schemas
  SOURCES
    avro.cpp catalog.cpp changes.cpp examiner.cpp json_inclusion.cpp json_schema.cpp json_text.cpp parsed.cpp
    protobuf.cpp protobuf_imports.cpp pulsar_encodings.cpp
  USES braid::sdk
  HIDES nlohmann_json::nlohmann_json ${PROTOBUF_LIBRARY})
target_include_directories(braid_schemas SYSTEM PRIVATE ${PROTOBUF_PARSER_INCLUDE_DIR})

braid_test(schemas
  SOURCES tests/languages_test.cpp tests/pulsar_test.cpp tests/store_test.cpp
  USES braid::schemas braid::testkit)
if(BRAID_TESTS)
  # The test kit's own headers, which a plugin's tests do not see.
  target_include_directories(schemas_test PRIVATE ${PROJECT_BINARY_DIR}/include/testkit)
endif()
