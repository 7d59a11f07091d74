# Helpers that know nothing of operators, so front ends may use them too.
add_library(normfuse_support STATIC support/environment.cc support/fork.cc support/process.cc)
target_include_directories(normfuse_support PUBLIC ${PROJECT_SOURCE_DIR}/include .)

# Compiled once, for the shared library and for the tests and tools that reach inside.
add_library(normfuse_objects OBJECT
  api/call.cc
  api/kernel.cc
  api/norms.cc
  api/one_output.cc
  api/plan.cc
  api/registry.cc
  api/verbose.cc
  core/dims.cc
  core/half.cc
  core/layout.cc
  core/machine.cc
  core/memory.cc
  core/names.cc
  core/tensor.cc
  core/threads.cc
  cpu/arithmetic.cc
  cpu/element_loop.cc
  cpu/grad_passes.cc
  cpu/image_copy.cc
  cpu/matrix_copy.cc
  cpu/norm_stages.cc
  cpu/norm_write.cc
  cpu/plain_casts.cc
  cpu/rope.cc
  cpu/row_engine.cc
  cpu/row_layout.cc
  cpu/row_pieces.cc
  cpu/sequential_output.cc
  cpu/slow_row.cc
  cpu/strided_walk.cc
  cpu/targets.cc
  cpu/tile_chain.cc
  cpu/vector_casts.cc
  cpu/weight_sums.cc
  cuda/cast_launch.cc
  cuda/norm_launch.cc
  cuda/walk.cc
  graph/advice.cc
  graph/arena.cc
  graph/chain_plan.cc
  graph/chrome_trace.cc
  graph/compiled_graph.cc
  graph/describe.cc
  graph/dot.cc
  graph/execution.cc
  graph/graph.cc
  graph/inference.cc
  graph/number_ranges.cc
  graph/passes/dead_nodes.cc
  graph/passes/fold_casts.cc
  graph/passes/fuse_norms.cc
  graph/passes/merge_casts.cc
  graph/passes/narrow_chains.cc
  graph/passes/passes.cc
  graph/passes/patterns.cc
  graph/passes/remove_casts.cc
  graph/passes/tile_chains.cc
  graph/passes/trans_data_pairs.cc
  graph/printing.cc
  graph/profiler.cc
  graph/program.cc
  graph/report.cc
  graph/run_checks.cc
  graph/text.cc
  graph/workspace.cc
  ops/add_layer_norm.cc
  ops/add_rms_norm.cc
  ops/add_rms_norm_cast.cc
  ops/arithmetic.cc
  ops/cast.cc
  ops/cuda_norm_kernel.cc
  ops/interleave_rope.cc
  ops/layer_norm.cc
  ops/layer_norm_grad.cc
  ops/layer_norm_with_stride.cc
  ops/norm_call.cc
  ops/norm_grad_kernel.cc
  ops/norm_ports.cc
  ops/norm_tiling.cc
  ops/packing.cc
  ops/rms_norm.cc
  ops/rms_norm_grad.cc
  ops/traffic.cc
  ops/trans_data.cc
  prototype/attribute_values.cc
  prototype/builders.cc
  prototype/checked_call.cc
  prototype/manifest.cc
  prototype/memory_rules.cc
  prototype/rule_texts.cc
  prototype/shape_rules.cc
  prototype/validation.cc)
target_link_libraries(normfuse_objects
  PUBLIC normfuse_support ${NORMFUSE_HIGHWAY} OpenMP::OpenMP_CXX
  PRIVATE nlohmann_json::nlohmann_json)

# The vector code is explicit. What the compiler adds packs pointers that were stored one by one,
# which stalls on every call, and its copies of loops for each branch in them only add build time.
set_source_files_properties(
  cpu/arithmetic.cc cpu/element_loop.cc cpu/grad_passes.cc cpu/matrix_copy.cc cpu/norm_stages.cc
  cpu/norm_write.cc cpu/rope.cc cpu/row_engine.cc cpu/row_layout.cc cpu/row_pieces.cc
  cpu/vector_casts.cc
  PROPERTIES COMPILE_OPTIONS
  "$<$<CONFIG:Release>:-O2>;-fno-tree-vectorize;-fno-tree-slp-vectorize;-fno-math-errno")
# No call of an operator waits for these, so they are compiled for a quick build.
set_source_files_properties(
  graph/advice.cc graph/chrome_trace.cc graph/describe.cc graph/dot.cc graph/printing.cc
  graph/report.cc graph/text.cc prototype/manifest.cc prototype/rule_texts.cc prototype/validation.cc
  PROPERTIES COMPILE_OPTIONS "$<$<CONFIG:Release>:-O1>")
if(NORMFUSE_SANITIZE MATCHES address)
  # Tracking the scope of each inlined vector takes most of the time of a sanitized build.
  set_property(
    SOURCE cpu/arithmetic.cc cpu/grad_passes.cc cpu/norm_stages.cc cpu/norm_write.cc cpu/vector_casts.cc
    APPEND PROPERTY COMPILE_OPTIONS -fno-sanitize-address-use-after-scope)
endif()

# Each has what cuda/runtime.h and cuda/kernels.h declare, as the tests' emulator does.
add_library(normfuse_no_cuda STATIC EXCLUDE_FROM_ALL cuda/no_runtime.cc)
target_link_libraries(normfuse_no_cuda PRIVATE normfuse_support)
if(NORMFUSE_CUDA)
  add_library(normfuse_cuda STATIC cuda/casts.cu cuda/norms.cu cuda/runtime.cc)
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
export_only(normfuse _ZN8normfuse* _ZNK8normfuse* _ZT[ISV]N8normfuse*)

add_library(normfuse_internal STATIC EXCLUDE_FROM_ALL)
target_link_libraries(normfuse_internal PUBLIC normfuse_objects normfuse_cuda)

add_library(normfuse_reference STATIC EXCLUDE_FROM_ALL
  reference/accuracy.cc
  reference/mappings.cc
  reference/norms.cc
  reference/numbers.cc
  reference/operators.cc)
target_include_directories(normfuse_reference PUBLIC ${PROJECT_SOURCE_DIR}/include .)

add_library(normfuse_measure STATIC EXCLUDE_FROM_ALL
  measure/limit.cc
  measure/race.cc
  measure/traffic.cc)
# For the headers and flags. What links this brings the objects themselves.
target_link_libraries(normfuse_measure PUBLIC normfuse_support ${NORMFUSE_HIGHWAY})
