# libbraid.so: the functions that the SDK's headers declare. core/records adds its own.
add_library(braid_sdk SHARED
  audit.cpp avro_inlining.cpp base64.cpp hash.cpp http_credentials.cpp logging.cpp offset_set.cpp pulsar_names.cpp
  pulsar_schemas.cpp secrets.cpp subject.cpp text.cpp topic.cpp)
add_library(braid::sdk ALIAS braid_sdk)
add_library(Braid::sdk ALIAS braid_sdk)
set_target_properties(braid_sdk PROPERTIES OUTPUT_NAME braid EXPORT_NAME sdk)
target_include_directories(braid_sdk PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/core/include>)
target_compile_features(braid_sdk PUBLIC cxx_std_20)
install(TARGETS braid_sdk EXPORT BraidTargets DESTINATION lib COMPONENT broker INCLUDES DESTINATION include)

find_package(fmt REQUIRED)
find_package(nlohmann_json CONFIG REQUIRED)
find_package(spdlog REQUIRED)
find_library(ISAL_LIBRARY isal REQUIRED)
find_library(RE2_LIBRARY re2 REQUIRED)
target_sources(braid_sdk PRIVATE pattern.cpp)
# Linked directly, these two would be named in the installed package, whose users need not have them.
add_library(braid_logging INTERFACE IMPORTED)
target_link_libraries(braid_logging INTERFACE fmt::fmt spdlog::spdlog)
target_link_libraries(braid_sdk PRIVATE Boost::headers braid_logging nlohmann_json::nlohmann_json ${ISAL_LIBRARY}
  ${RE2_LIBRARY})

# For the host alone: "sdk/secrets.h" and "sdk/log_output.h".
add_library(braid_secrets INTERFACE)
add_library(braid::secrets ALIAS braid_secrets)
braid_include_as(braid_secrets INTERFACE sdk)

braid_test(sdk SOURCES tests/logs_test.cpp tests/sdk_test.cpp USES braid::sdk braid::secrets nlohmann_json::nlohmann_json)
