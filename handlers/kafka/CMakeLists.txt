
braid_handler(kafka SOURCES
  apis.cpp codes.cpp connection.cpp exchange.cpp group_configs.cpp group_directory.cpp home_call.cpp names.cpp
  namespace_deletion.cpp plugin.cpp session.cpp shard.cpp wire.cpp)

foreach(area admin groups log registry security share transactions)
  add_subdirectory(${area})
endforeach()
