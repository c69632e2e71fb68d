# The files of web/ are compiled into the handler, through one generated source that includes next to nothing.
file(GLOB_RECURSE web_files CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/web
  web/*.css web/*.html web/*.mjs web/*.svg)
list(TRANSFORM web_files PREPEND web/ OUTPUT_VARIABLE web_paths)
add_custom_command(OUTPUT files.cpp
  COMMAND ${CMAKE_COMMAND} -DOUTPUT=${CMAKE_CURRENT_BINARY_DIR}/files.cpp "-DFILES=${web_files}"
          -P ${CMAKE_CURRENT_SOURCE_DIR}/Embed.cmake
  DEPENDS Embed.cmake ${web_paths}
  WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}/web
  VERBATIM)
add_library(braid_dashboard_files STATIC files.cpp)
target_include_directories(braid_dashboard_files PRIVATE ${PROJECT_BINARY_DIR}/include/admin)
set_target_properties(braid_dashboard_files PROPERTIES CXX_VISIBILITY_PRESET hidden)

target_sources(braid_admin_objects PRIVATE routes.cpp)
target_link_libraries(braid_admin_objects PUBLIC braid_dashboard_files)

if(BRAID_TESTS)
  add_test(NAME dashboard COMMAND ${PROJECT_SOURCE_DIR}/build/venv/bin/python -m unittest
    WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}/tests)
  set_tests_properties(dashboard PROPERTIES LABELS acceptance TIMEOUT 900 PROCESSORS 2
    ENVIRONMENT "BUILD_DIRECTORY=${PROJECT_BINARY_DIR}")
endif()
