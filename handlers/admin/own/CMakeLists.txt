# A literal for each line, since compilers limit the length of one.
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ../openapi.json)
file(READ ../openapi.json description)
string(REGEX REPLACE "\n *" ")json\",\nR\"json(" description "${description}")
file(CONFIGURE OUTPUT openapi.inc CONTENT "R\"json(@description@)json\"\n" @ONLY)

target_sources(braid_admin_objects PRIVATE
  broker_routes.cpp browsing.cpp census.cpp doctor.cpp findings.cpp listing.cpp messages.cpp policies.cpp
  subscription_routes.cpp tenancy_routes.cpp topic_routes.cpp)
set_source_files_properties(broker_routes.cpp TARGET_DIRECTORY braid_admin_objects
  PROPERTIES INCLUDE_DIRECTORIES ${CMAKE_CURRENT_BINARY_DIR})
