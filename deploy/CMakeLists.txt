# Everything that `cmake --install` and `cpack` need, without the tests.
add_custom_target(installable DEPENDS braid braid_testkit)

install(FILES braid.service DESTINATION lib/systemd/system COMPONENT broker)
install(FILES braid.toml DESTINATION share/braid COMPONENT broker)
install(DIRECTORY monitoring DESTINATION share/braid COMPONENT broker)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/docs/ DESTINATION share/doc/braid COMPONENT broker)

set(CPACK_GENERATOR DEB TGZ)
set(CPACK_SOURCE_GENERATOR "")
set(CPACK_PACKAGE_NAME braid)
set(CPACK_PACKAGE_CONTACT "Braid maintainers <maintainers@braid.invalid>")
set(CPACK_PACKAGE_DIRECTORY ${PROJECT_BINARY_DIR}/packages)
set(CPACK_SYSTEM_NAME linux-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_STRIP_FILES ON)
set(CPACK_VERBATIM_VARIABLES ON)
set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS
  OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)

set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION net)
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION
  "A message written through any protocol is stored once and is readable through\nall the others. This package holds the broker and the SDK for its plugins.")
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "cmake (>= 3.25), g++ (>= 4:12)")
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
foreach(script postinst prerm postrm)
  list(APPEND CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA ${CMAKE_CURRENT_SOURCE_DIR}/debian/${script})
endforeach()
include(CPack)

if(BRAID_TESTS)
  foreach(name certificates drain logs monitoring packages proxy securing tls)
    add_test(NAME deploy_${name} COMMAND ${PROJECT_SOURCE_DIR}/build/venv/bin/python -m unittest test_${name}
      WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}/tests)
    set_tests_properties(deploy_${name} PROPERTIES LABELS acceptance TIMEOUT 600
      ENVIRONMENT "BUILD_DIRECTORY=${PROJECT_BINARY_DIR};PYTHONPATH=${PROJECT_SOURCE_DIR}/conformance")
  endforeach()
endif()
