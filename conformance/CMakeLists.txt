if(NOT BRAID_TESTS)
  return()
endif()

find_package(nlohmann_json CONFIG REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(RDKAFKA REQUIRED IMPORTED_TARGET rdkafka)
pkg_check_modules(RABBITMQ REQUIRED IMPORTED_TARGET librabbitmq)
find_library(PAHO_CPP_LIBRARY paho-mqttpp3 REQUIRED)
find_library(PAHO_C_LIBRARY paho-mqtt3as REQUIRED)
find_library(LZ4_LIBRARY lz4 REQUIRED)
find_library(SNAPPY_LIBRARY snappy REQUIRED)
find_library(ZLIB_LIBRARY z REQUIRED)
find_library(ZSTD_LIBRARY zstd REQUIRED)

# Optimising test bodies costs far more time than it saves.
add_compile_options(-O0)

# Nothing here links or includes any part of the broker.
add_library(conformance_support STATIC
  support/amqp.cpp support/amqp_structs.cpp support/bytes.cpp support/case.cpp support/cleanup.cpp
  support/compression.cpp support/deadline.cpp support/failure.cpp support/kafka.cpp support/kafka_batches.cpp
  support/kafka_encoding.cpp support/kafka_transactor.cpp support/kafka_wire.cpp support/mqtt.cpp
  support/mqtt_device.cpp support/mqtt_wire.cpp support/native.cpp support/native_wire.cpp support/process.cpp
  support/socket.cpp support/target.cpp)
# For quoted includes only, so that Paho's <mqtt/...> never finds a file of the suite mqtt/.
target_compile_options(conformance_support PUBLIC -iquote${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(conformance_support
  PUBLIC GTest::gtest PkgConfig::RDKAFKA PkgConfig::RABBITMQ ${PAHO_CPP_LIBRARY} ${PAHO_C_LIBRARY} Threads::Threads
  PRIVATE nlohmann_json::nlohmann_json ${LZ4_LIBRARY} ${SNAPPY_LIBRARY} ${ZLIB_LIBRARY} ${ZSTD_LIBRARY})
set_source_files_properties(support/native.cpp PROPERTIES COMPILE_DEFINITIONS
  "PULSAR_DRIVER=\"${CMAKE_CURRENT_SOURCE_DIR}/support/pulsar_driver.py\";VENV_PYTHON=\"${PROJECT_SOURCE_DIR}/build/venv/bin/python\"")

function(conformance_program name)
  add_executable(conformance_${name} ${ARGN})
  target_link_libraries(conformance_${name} PRIVATE conformance_support)
  set_target_properties(conformance_${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
endfunction()

function(conformance_test suite)
  add_test(NAME conformance_${suite}
    COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/run ${suite} --build-dir ${PROJECT_BINARY_DIR}
            --report-dir ${PROJECT_BINARY_DIR}/reports/${suite})
  set_tests_properties(conformance_${suite} PROPERTIES LABELS conformance TIMEOUT 1800)
endfunction()

# A suite in C++ is every .cpp file in its directory.
foreach(suite kafka amqp mqtt native cross crash)
  file(GLOB sources CONFIGURE_DEPENDS ${suite}/*.cpp)
  if(sources)
    conformance_program(${suite} ${sources})
    conformance_test(${suite})
  endif()
endforeach()
# One in Python is a package, and its program is a script that runs it.
foreach(suite security policies)
  configure_file(harness/program.sh.in ${PROJECT_BINARY_DIR}/tests/conformance_${suite} @ONLY)
  add_custom_target(conformance_${suite})
  conformance_test(${suite})
endforeach()
# Its case of a full disk needs the free space to stay as it is.
set_tests_properties(conformance_amqp PROPERTIES RUN_SERIAL ON)

conformance_program(specimens runner/tests/specimens.cpp)
add_test(NAME conformance_runner COMMAND python3 -m unittest discover --start-directory runner/tests --top-level-directory .
  WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
set_tests_properties(conformance_runner PROPERTIES LABELS unit TIMEOUT 600
  ENVIRONMENT "SPECIMENS=$<TARGET_FILE:conformance_specimens>;MQTT_SUITE=$<TARGET_FILE:conformance_mqtt>")
