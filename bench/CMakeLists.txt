add_library(normfuse_workload STATIC EXCLUDE_FROM_ALL workload.cc)
target_include_directories(normfuse_workload PUBLIC .)
target_link_libraries(normfuse_workload PUBLIC normfuse_measure)

# For peers/run.
add_library(normfuse_peers_native MODULE EXCLUDE_FROM_ALL peers/native.cc)
target_link_libraries(normfuse_peers_native PRIVATE normfuse_workload normfuse_internal)

if(NORMFUSE_BENCHMARKS)
  find_package(benchmark REQUIRED)
  add_executable(normfuse_bench
    aclnn_bench.cc graph_bench.cc harness.cc limit_bench.cc mapping_bench.cc mode_bench.cc
    overhead_bench.cc)
  target_link_libraries(normfuse_bench PRIVATE
    normfuse_workload normfuse_internal normfuse::cann benchmark::benchmark)
endif()
