# Every installed path is relative to its own file, so that the prefix can be moved.
include(CMakePackageConfigHelpers)

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/normfuse)
install(TARGETS normfuse normfuse_cann EXPORT normfuse)
install(DIRECTORY include/normfuse TYPE INCLUDE)
install(FILES LICENSE TYPE DOC)
install(DIRECTORY licenses TYPE DOC)
install(EXPORT normfuse NAMESPACE normfuse:: FILE normfuse-config.cmake DESTINATION ${package_dir})
write_basic_package_version_file(normfuse-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/normfuse-config-version.cmake DESTINATION ${package_dir})

# What a build file for Ascend expects under ASCEND_HOME_PATH. It lies off the search paths, so it
# shadows no real toolkit.
set(cann_home lib/normfuse/cann)
install(DIRECTORY cann/include ${PROJECT_BINARY_DIR}/cann/include DESTINATION ${cann_home})
# Graph programs look for the built-in operators here.
file(CONFIGURE OUTPUT cann_home/all_ops.h CONTENT "#include \"../../../../include/all_ops.h\"\n")
install(FILES ${PROJECT_BINARY_DIR}/cann_home/all_ops.h
        DESTINATION ${cann_home}/opp/built-in/op_proto/inc)
file(RELATIVE_PATH lib_from_links
     ${CMAKE_INSTALL_PREFIX}/${cann_home}/lib64 ${CMAKE_INSTALL_FULL_LIBDIR})
set(links ${PROJECT_BINARY_DIR}/cann_home/lib64)
file(MAKE_DIRECTORY ${links})
get_target_property(core_abi normfuse SOVERSION)
get_target_property(cann_abi normfuse_cann SOVERSION)
# Those from acl_op_compiler on are for programs that link them and call nothing from them.
foreach(name ascendcl nnopbase opapi atb graph ge_runner
        acl_op_compiler runtime ascend_hal hccl ge_compiler fmk_parser)
  file(CREATE_LINK libnormfuse_cann.so.${cann_abi} ${links}/lib${name}.so SYMBOLIC)
endforeach()
# The loader asks for these names, in the folder that the program was linked against.
foreach(name libnormfuse.so.${core_abi} libnormfuse_cann.so.${cann_abi})
  cmake_path(APPEND lib_from_links ${name} OUTPUT_VARIABLE library)
  file(CREATE_LINK ${library} ${links}/${name} SYMBOLIC)
endforeach()
install(DIRECTORY ${links} DESTINATION ${cann_home})
# Where other clients, and older toolkits, have the same.
set(aliases ${PROJECT_BINARY_DIR}/cann_aliases)
file(MAKE_DIRECTORY ${aliases}/opp/op_proto/built-in)
file(CREATE_LINK lib64 ${aliases}/lib SYMBOLIC)
file(CREATE_LINK ../../built-in/op_proto/inc ${aliases}/opp/op_proto/built-in/inc SYMBOLIC)
foreach(part runtime compiler fwkacllib atc)
  file(MAKE_DIRECTORY ${aliases}/${part}/lib64)
  file(CREATE_LINK ../include ${aliases}/${part}/include SYMBOLIC)
  file(CREATE_LINK ../../lib64 ${aliases}/${part}/lib64/stub SYMBOLIC)
endforeach()
install(DIRECTORY ${aliases}/ DESTINATION ${cann_home})

file(RELATIVE_PATH include_from_lib ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
file(RELATIVE_PATH cann_from_lib ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_PREFIX}/${cann_home})
foreach(name normfuse normfuse-cann)
  configure_file(cmake/${name}.pc.in ${name}.pc @ONLY)
  install(FILES ${PROJECT_BINARY_DIR}/${name}.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
endforeach()
