# Every installed path is relative to its own file, so that the prefix can be moved.
include(CMakePackageConfigHelpers)

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/normfuse)
install(TARGETS normfuse EXPORT normfuse)
install(DIRECTORY include/normfuse TYPE INCLUDE)
install(FILES LICENSE TYPE DOC)
install(EXPORT normfuse NAMESPACE normfuse:: FILE normfuse-config.cmake DESTINATION ${package_dir})
write_basic_package_version_file(normfuse-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/normfuse-config-version.cmake DESTINATION ${package_dir})

file(RELATIVE_PATH include_from_lib ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(cmake/normfuse.pc.in normfuse.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/normfuse.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
