# What braid/formats.h and braid/record.h declare, as part of libbraid.so.
target_sources(braid_sdk PRIVATE
  braid_batch.cpp compression.cpp decode.cpp headers.cpp kafka_batch.cpp kafka_message_set.cpp
  kafka_writer.cpp pulsar_chunks.cpp pulsar_positions.cpp pulsar_reader.cpp pulsar_writer.cpp schema_bridge.cpp)
braid_include_as(braid_sdk PRIVATE records)

find_library(LZ4_LIBRARY lz4 REQUIRED)
find_library(SNAPPY_LIBRARY snappy REQUIRED)
find_library(ZLIB_LIBRARY z REQUIRED)
find_library(ZSTD_LIBRARY zstd REQUIRED)
find_path(PROTOZERO_INCLUDE_DIR protozero/pbf_reader.hpp REQUIRED)
set(codecs ${LZ4_LIBRARY} ${SNAPPY_LIBRARY} ${ZLIB_LIBRARY} ${ZSTD_LIBRARY})
target_include_directories(braid_sdk SYSTEM PRIVATE ${PROTOZERO_INCLUDE_DIR})
target_link_libraries(braid_sdk PRIVATE ${codecs})

braid_test(records
  SOURCES tests/braid_batch_test.cpp tests/kafka_batch_test.cpp tests/message_set_test.cpp tests/pulsar_message_test.cpp
    tests/thin_test.cpp
  USES braid::sdk Boost::headers ${codecs})
if(BRAID_TESTS)
  braid_include_as(records_test PRIVATE records)
endif()
