add_library(normfuse_cann SHARED)
compile_together(normfuse_cann acl src/*.cc src/acl/*.cc src/aclnn/*.cc src/atb/*.cc)
compile_together(normfuse_cann ge src/ge/*.cc)
optimise(normfuse_cann 2)

# Older programs look for the operators' headers in aclnnop/level2.
file(GLOB headers CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/include/aclnnop
     include/aclnnop/*.h)
foreach(header ${headers})
  file(CONFIGURE OUTPUT include/aclnnop/level2/${header} CONTENT "#include \"aclnnop/${header}\"\n")
endforeach()

add_library(normfuse::cann ALIAS normfuse_cann)
target_link_libraries(normfuse_cann
  PRIVATE normfuse::normfuse normfuse_support nlohmann_json::nlohmann_json)
target_compile_definitions(normfuse_cann PRIVATE NORMFUSE_VERSION_TEXT="${PROJECT_VERSION}")
target_include_directories(normfuse_cann
  PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>
         $<BUILD_INTERFACE:${CMAKE_CURRENT_BINARY_DIR}/include>
         $<INSTALL_INTERFACE:lib/normfuse/cann/include>
  PRIVATE src)
# GE's clients also write bare names such as "types.h". As system folders, these hide none of theirs.
foreach(folder ge graph)
  target_include_directories(normfuse_cann SYSTEM
    INTERFACE $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include/${folder}>
              $<INSTALL_INTERFACE:lib/normfuse/cann/include/${folder}>)
endforeach()
set_target_properties(normfuse_cann PROPERTIES
  EXPORT_NAME cann VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}
  INSTALL_RPATH $ORIGIN)
export_only(normfuse_cann acl* Acl* _ZN2ge* _ZNK2ge* _ZN3atb* _ZT[ISV]N3atb* _ZT[IS]N8normfuse5ErrorE)
