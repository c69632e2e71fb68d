find_package(CLI11 CONFIG REQUIRED)
find_package(nlohmann_json CONFIG REQUIRED)
find_package(CURL REQUIRED)

# See http/http_client.h for why this is a module. Its name keeps it from being taken for a plugin.
add_library(cli-http MODULE http/curl_client.cpp)
target_link_libraries(cli-http PRIVATE CURL::libcurl)
target_compile_definitions(cli-http PRIVATE BRAID_VERSION="${PROJECT_VERSION}")
set_target_properties(cli-http PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${BRAID_PLUGIN_DIRECTORY})
install(TARGETS cli-http DESTINATION lib/braid COMPONENT broker)

add_executable(braid
  api.cpp arguments.cpp command.cpp completion.cpp help.cpp input.cpp json.cpp login.cpp main.cpp parser.cpp
  plugin_report.cpp table.cpp terminal.cpp words.cpp
  commands/connections.cpp commands/consume.cpp commands/health.cpp commands/imports.cpp commands/local.cpp
  commands/messages.cpp commands/peek.cpp commands/permissions.cpp commands/policies.cpp commands/produce.cpp
  commands/shared.cpp commands/shell_scripts.cpp commands/subscriptions.cpp commands/tenancy.cpp commands/topics.cpp
  commands/users.cpp)
add_executable(Braid::braid ALIAS braid)
target_include_directories(braid PRIVATE .)
target_link_libraries(braid PRIVATE braid::host braid::config braid::secrets Boost::headers CLI11::CLI11
  nlohmann_json::nlohmann_json ${CMAKE_DL_LIBS})
target_compile_definitions(braid PRIVATE BRAID_VERSION="${PROJECT_VERSION}" HTTP_MODULE="$<TARGET_FILE_NAME:cli-http>")

# Building the executable builds a whole broker.
add_dependencies(braid braid-admin braid-amqp braid-kafka braid-mqtt braid-native cli-http)
install(TARGETS braid EXPORT BraidTargets DESTINATION bin COMPONENT broker)

if(BRAID_TESTS)
  add_subdirectory(tests)
endif()
