find_package(nlohmann_json CONFIG REQUIRED)

braid_handler(admin
  SOURCES
    call.cpp failure.cpp json.cpp plugin.cpp unsupported_routes.cpp
  USES nlohmann_json::nlohmann_json)
