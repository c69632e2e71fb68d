
braid_handler(kafka SOURCES
  apis.cpp codes.cpp connection.cpp exchange.cpp group_configs.cpp group_directory.cpp home_call.cpp names.cpp
  plugin.cpp session.cpp wire.cpp)

foreach(area admin groups log registry share transactions)
  add_subdirectory(${area})
endforeach()
