find_package(nlohmann_json CONFIG REQUIRED)

braid_test(serve SOURCES broker_process.cpp serve_test.cpp USES braid::net_tests nlohmann_json::nlohmann_json)
add_dependencies(serve_test braid)

set(probe_directory ${PROJECT_BINARY_DIR}/tests/plugins)
foreach(name probe future alien)
  add_library(braid-${name} MODULE probe_plugin.cpp)
  target_link_libraries(braid-${name} PRIVATE braid::sdk)
  target_compile_definitions(braid-${name} PRIVATE PROBE_NAME="${name}")
  set_target_properties(braid-${name} PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${probe_directory})
  add_dependencies(serve_test braid-${name})
endforeach()

target_compile_definitions(serve_test PRIVATE
  BRAID_EXECUTABLE="$<TARGET_FILE:braid>" BRAID_VERSION="${PROJECT_VERSION}"
  PROBE_DIRECTORY="${probe_directory}" NOT_A_PLUGIN="$<TARGET_FILE:braid::sdk>")

function(command_line_test name)
  add_test(NAME ${name} COMMAND ${PROJECT_SOURCE_DIR}/build/venv/bin/python -m unittest ${ARGN}
    WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
  set_tests_properties(${name} PROPERTIES LABELS acceptance TIMEOUT 600 ENVIRONMENT BUILD_DIRECTORY=${PROJECT_BINARY_DIR})
endfunction()

command_line_test(cli test_access test_completion test_messages test_operations test_usage)
command_line_test(docs test_docs)
