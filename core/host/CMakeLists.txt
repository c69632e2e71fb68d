# The configuration is a library of its own, so that the test kit can use it without sockets.
find_package(tomlplusplus CONFIG REQUIRED)
add_library(braid_config STATIC configuration.cpp setting_value.cpp)
add_library(braid::config ALIAS braid_config)
braid_include_as(braid_config PUBLIC host)
target_link_libraries(braid_config PUBLIC braid::sdk PRIVATE braid::secrets tomlplusplus::tomlplusplus)

braid_test(config SOURCES tests/configuration_test.cpp USES braid::config braid::secrets)

braid_module(host
  SOURCES check.cpp drain.cpp listener_tls.cpp plan.cpp plugin_loader.cpp plugin_survey.cpp ready_file.cpp reporter.cpp
          resources.cpp serve.cpp server.cpp setting_sources.cpp signals.cpp tls_settings.cpp
  USES braid::sdk
  HIDES braid::config braid::secrets braid::net braid::broker braid::storage ${CMAKE_DL_LIBS})

braid_test(host
  SOURCES tests/plan_test.cpp tests/resources_test.cpp
  USES braid::host braid::config braid::secrets braid::net braid::broker)
if(BRAID_TESTS)
  target_compile_definitions(host_test PRIVATE SAMPLE_CONFIGURATION="${PROJECT_SOURCE_DIR}/deploy/braid.toml")
  add_dependencies(host_test braid)
endif()
