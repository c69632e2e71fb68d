if(NOT BRAID_TESTS)
  return()
endif()

find_package(CLI11 CONFIG REQUIRED)

# The client links nothing of the broker's. It is optimised in every build, so that it is never what gets measured.
add_library(bench_client STATIC client/amqp.cpp client/measure.cpp client/mqtt.cpp client/socket.cpp client/tally.cpp)
target_include_directories(bench_client PUBLIC .)
target_compile_options(bench_client PRIVATE -O2)

add_executable(braid-load client/main.cpp)
target_link_libraries(braid-load PRIVATE bench_client CLI11::CLI11)
# This file only parses flags, and CLI11 is slow to optimise.
target_compile_options(braid-load PRIVATE -O0)

braid_test(bench SOURCES tests/tally_test.cpp USES bench_client)
add_test(NAME bench_load COMMAND python3 -m unittest tests/test_load.py tests/test_fleets.py tests/test_neighbours.py
  WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
set_tests_properties(bench_load PROPERTIES LABELS unit TIMEOUT 600
  ENVIRONMENT BENCH_PROGRAMS=$<TARGET_FILE_DIR:braid-load>)
