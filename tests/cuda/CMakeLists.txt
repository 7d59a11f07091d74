# The operators' tests and CUDA's own, for the emulator and for a GPU.
add_library(normfuse_cuda_tests OBJECT)
compile_together(normfuse_cuda_tests cuda main.cc operators_test.cc schedules_test.cc)
target_link_libraries(normfuse_cuda_tests PUBLIC normfuse_test_support)

function(add_cuda_tests target)
  add_executable(${target} ${ARGN})
  target_link_libraries(${target} PRIVATE normfuse_cuda_tests normfuse_operator_tests normfuse_objects)
endfunction()

find_package(Boost CONFIG QUIET COMPONENTS context)
if(Boost_FOUND)
  # The kernels' own source, compiled for the host.
  file(GLOB kernels CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/src/cuda/*.cu)
  add_library(normfuse_emulator STATIC emulator/block.cc emulator/runtime.cc)
  foreach(kernel ${kernels})
    cmake_path(GET kernel STEM name)
    file(CONFIGURE OUTPUT kernels/${name}.cc CONTENT "#include \"cuda/${name}.cu\"\n")
    target_sources(normfuse_emulator PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/kernels/${name}.cc)
  endforeach()
  # First, so that the kernels find the emulator's cuda/primitives.h.
  target_include_directories(normfuse_emulator BEFORE PRIVATE emulator ..)
  target_link_libraries(normfuse_emulator PRIVATE normfuse_support Boost::context)
  target_compile_options(normfuse_emulator PRIVATE -O1)

  add_cuda_tests(normfuse_emulated_tests emulator/emulator_test.cc emulator/on_emulator.cc)
  target_link_libraries(normfuse_emulated_tests PRIVATE normfuse_emulator)
  gtest_discover_tests(normfuse_emulated_tests TEST_PREFIX Emulated. DISCOVERY_TIMEOUT 60
                       NO_PRETTY_VALUES PROPERTIES LABELS cuda)
else()
  message(WARNING "Boost.Context is missing (Debian: libboost-context-dev), so the CUDA kernels "
                  "are not tested in emulation")
endif()

if(NORMFUSE_CUDA)
  add_test(NAME Cuda.PackedKernelsMove128Bits
    COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/check-ptx ${PROJECT_BINARY_DIR}/ptx)
  set_tests_properties(Cuda.PackedKernelsMove128Bits PROPERTIES LABELS nvcc)

  # scripts/gpu-check runs these.
  add_cuda_tests(normfuse_gpu_tests gpu_test.cc on_gpu.cc)
  target_link_libraries(normfuse_gpu_tests PRIVATE normfuse_cuda)
  if(NORMFUSE_PYTHON)
    # As one target, so that Make builds them side by side.
    add_custom_target(normfuse_gpu_check DEPENDS normfuse_gpu_tests normfuse_python)
  endif()
endif()
