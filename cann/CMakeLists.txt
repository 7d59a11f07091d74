add_library(normfuse_cann SHARED
  src/acl/device.cc
  src/acl/memory.cc
  src/acl/streams.cc
  src/aclnn/call.cc
  src/aclnn/executor.cc
  src/aclnn/norms.cc
  src/aclnn/tensors.cc
  src/aclnn/values.cc
  src/blocks.cc
  src/errors.cc
  src/settings.cc
  src/types.cc)
add_library(normfuse::cann ALIAS normfuse_cann)
target_link_libraries(normfuse_cann PRIVATE normfuse::normfuse normfuse_support)
target_include_directories(normfuse_cann
  PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>
         $<INSTALL_INTERFACE:lib/normfuse/cann/include>
  PRIVATE src)
set_target_properties(normfuse_cann PROPERTIES
  EXPORT_NAME cann VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}
  INSTALL_RPATH $ORIGIN)
