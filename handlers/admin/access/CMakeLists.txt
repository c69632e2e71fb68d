target_sources(braid_admin_objects PRIVATE
  import_routes.cpp mosquitto_files.cpp permission_routes.cpp pulsar_permission_routes.cpp user_routes.cpp)
