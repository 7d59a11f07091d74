# Helpers that know nothing of operators, so front ends may use them too.
add_library(normfuse_support STATIC)
compile_together(normfuse_support support support/*.cc)
target_include_directories(normfuse_support PUBLIC ${PROJECT_SOURCE_DIR}/include .)

# Compiled once, for the shared library and for the tests and tools that reach inside.
add_library(normfuse_objects OBJECT)
compile_together(normfuse_objects api api/*.cc core/*.cc)
compile_together(normfuse_objects graph graph/*.cc)
compile_together(normfuse_objects passes graph/passes/*.cc)
compile_together(normfuse_objects ops ops/*.cc cuda/*_launch.cc cuda/walk.cc)
compile_together(normfuse_objects prototype prototype/*.cc)
optimise(normfuse_objects 2)
include(cpu/kernels.cmake)
target_link_libraries(normfuse_objects
  PUBLIC normfuse_support ${NORMFUSE_HIGHWAY} Threads::Threads ${CMAKE_DL_LIBS}
  PRIVATE nlohmann_json::nlohmann_json)

# Each has what cuda/runtime.h and cuda/kernels.h declare, as the tests' emulator does.
add_library(normfuse_no_cuda STATIC EXCLUDE_FROM_ALL cuda/no_runtime.cc)
target_link_libraries(normfuse_no_cuda PRIVATE normfuse_support)
if(NORMFUSE_CUDA)
  add_library(normfuse_cuda STATIC
    cuda/casts.cu cuda/gradients.cu cuda/layer.cu cuda/norms.cu cuda/quantising.cu cuda/runtime.cc)
  target_link_libraries(normfuse_cuda PRIVATE normfuse_support PUBLIC CUDA::cudart_static)
  # Each fused multiply-add is written out. A test reads the PTX that is kept.
  target_compile_options(normfuse_cuda PRIVATE
    "$<$<COMPILE_LANGUAGE:CUDA>:--expt-relaxed-constexpr;--fmad=false;--threads=0>"
    "$<$<AND:$<COMPILE_LANGUAGE:CUDA>,$<BOOL:${BUILD_TESTING}>>:--keep;--keep-dir=${PROJECT_BINARY_DIR}/ptx>")
  file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/ptx)
else()
  add_library(normfuse_cuda ALIAS normfuse_no_cuda)
endif()

add_library(normfuse SHARED)
add_library(normfuse::normfuse ALIAS normfuse)
target_link_libraries(normfuse PRIVATE normfuse_objects normfuse_cuda)
target_compile_features(normfuse PUBLIC cxx_std_20)
target_include_directories(normfuse PUBLIC
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
  $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
# Option structs may gain members in a minor release, which changes the ABI.
set_target_properties(normfuse PROPERTIES
  VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR}
  INSTALL_RPATH_USE_LINK_PATH ON)
# Its workers never end, so their code must stay.
target_link_options(normfuse PRIVATE LINKER:-z,nodelete)
export_only(normfuse normfuse_* _ZN8normfuse* _ZNK8normfuse* _ZT[ISV]N8normfuse*)

add_library(normfuse_internal STATIC EXCLUDE_FROM_ALL)
target_link_libraries(normfuse_internal PUBLIC normfuse_objects normfuse_cuda)

add_library(normfuse_reference STATIC EXCLUDE_FROM_ALL)
compile_together(normfuse_reference reference reference/*.cc)
target_include_directories(normfuse_reference PUBLIC ${PROJECT_SOURCE_DIR}/include .)

add_library(normfuse_measure STATIC EXCLUDE_FROM_ALL
  measure/limit.cc
  measure/race.cc
  measure/traffic.cc)
# For the headers and flags. What links this brings the objects themselves.
target_link_libraries(normfuse_measure PUBLIC normfuse_support ${NORMFUSE_HIGHWAY})
