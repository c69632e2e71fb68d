target_sources(braid_admin_objects PRIVATE routes.cpp)
