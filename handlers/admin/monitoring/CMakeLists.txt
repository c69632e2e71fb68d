target_sources(braid_admin_objects PRIVATE exposition.cpp lag.cpp routes.cpp)
