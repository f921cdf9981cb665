# `cmake --install`, and the .deb that CPack makes of it.
include(GNUInstallDirs)
set(debian ${PROJECT_SOURCE_DIR}/deploy/debian)
set(printed ${PROJECT_BINARY_DIR}/printed)

install(TARGETS fornax)
install(FILES ${debian}/fornax.service DESTINATION lib/systemd/system)
install(FILES ${PROJECT_SOURCE_DIR}/README.md ${PROJECT_SOURCE_DIR}/CHANGELOG.md
              ${PROJECT_SOURCE_DIR}/CONTRIBUTING.md TYPE DOC)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/docs TYPE DOC)

# The program prints its own man page and completion.
file(MAKE_DIRECTORY ${printed})
install(CODE "
  execute_process(COMMAND \"$<TARGET_FILE:fornax>\" generate man COMMAND gzip -9n
                  OUTPUT_FILE \"${printed}/fornax.1.gz\" COMMAND_ERROR_IS_FATAL ANY)
  execute_process(COMMAND \"$<TARGET_FILE:fornax>\" generate bash
                  OUTPUT_FILE \"${printed}/fornax\" COMMAND_ERROR_IS_FATAL ANY)")
install(FILES ${printed}/fornax.1.gz DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
install(FILES ${printed}/fornax DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)

# Only the package touches /etc, where dpkg keeps the user's changes.
install(FILES ${debian}/default DESTINATION /etc/default RENAME fornax
        COMPONENT settings EXCLUDE_FROM_ALL)
set(CPACK_INSTALL_CMAKE_PROJECTS
    "${PROJECT_BINARY_DIR};fornax;ALL;/;${PROJECT_BINARY_DIR};fornax;settings;/")

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The fornax authors")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION devel)
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION
    "A profiling server that stands in for Grafana Pyroscope, and a converter\nof profile files.")
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "ca-certificates, graphviz")
set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA ${debian}/conffiles ${debian}/postinst ${debian}/prerm)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
include(CPack)
