find_package(GTest REQUIRED CONFIG)
include(GoogleTest)

add_library(normfuse_test_support STATIC)
compile_together(normfuse_test_support support
  support/graphs.cc support/guarded_tensor.cc support/mapping.cc support/problem.cc)
target_include_directories(normfuse_test_support PUBLIC .)
target_link_libraries(normfuse_test_support PUBLIC normfuse_reference GTest::gmock)
# Test code is compiled for a quick build; the library under test keeps its own flags.
target_compile_options(normfuse_test_support PUBLIC -O1)
string(COMPARE NOTEQUAL "${NORMFUSE_SANITIZE}" "" is_sanitized)
target_compile_definitions(normfuse_test_support PUBLIC NORMFUSE_IS_SANITIZED=${is_sanitized})

foreach(part on_cpu allocations)
  add_library(normfuse_test_${part} OBJECT support/${part}.cc)
  target_link_libraries(normfuse_test_${part} PUBLIC normfuse_test_support)
endforeach()

# These run on every device.
add_library(normfuse_operator_tests OBJECT)
compile_together(normfuse_operator_tests operators
  accuracy_test.cc
  aliasing_test.cc
  cast_test.cc
  family_test.cc
  known_values_test.cc
  layer_norm_test.cc
  random_layouts_test.cc
  skipped_outputs_test.cc
  views_test.cc)
compile_together(normfuse_operator_tests layer
  gated_activation_test.cc
  gated_rms_norm_test.cc
  gradient_test.cc
  hard_rows_test.cc
  mixed_norms_test.cc
  quantize_test.cc
  rope_test.cc)
target_link_libraries(normfuse_operator_tests PUBLIC normfuse_test_support)
add_subdirectory(cuda)

add_executable(normfuse_tests convert_test.cc)
compile_together(normfuse_tests kernels
  arithmetic_test.cc
  digest_test.cc
  reference_test.cc
  interleave_rope_test.cc
  row_binding_test.cc
  same_bits_test.cc
  tiling_test.cc
  trans_data_test.cc)
compile_together(normfuse_tests api
  allocation_test.cc
  batch_test.cc
  environment_test.cc
  errors_test.cc
  file_parsers_test.cc
  inference_test.cc
  machine_test.cc
  manifest_test.cc
  prototype_test.cc
  tensor_test.cc
  threads_test.cc)
compile_together(normfuse_tests graphs graph/*.cc)
target_compile_definitions(normfuse_tests PRIVATE
  NORMFUSE_DIGESTS="${CMAKE_CURRENT_SOURCE_DIR}/digests.txt")
target_link_libraries(normfuse_tests PRIVATE
  normfuse_operator_tests normfuse_test_on_cpu normfuse_test_allocations normfuse_files normfuse_internal
  nlohmann_json::nlohmann_json GTest::gmock_main)
gtest_discover_tests(normfuse_tests DISCOVERY_TIMEOUT 60 NO_PRETTY_VALUES)

# scripts/fuzz links these with Clang. Here they are kept compiling.
add_library(normfuse_fuzzers OBJECT fuzz/npy_fuzzer.cc fuzz/safetensors_fuzzer.cc)
target_include_directories(normfuse_fuzzers PRIVATE .)
target_link_libraries(normfuse_fuzzers PRIVATE normfuse_files)

# Through the shared libraries, as a client would.
add_executable(normfuse_cann_tests)
compile_together(normfuse_cann_tests cann cann/*.cc)
target_link_libraries(normfuse_cann_tests PRIVATE
  normfuse_test_on_cpu normfuse::cann normfuse::normfuse GTest::gmock_main)
gtest_discover_tests(normfuse_cann_tests DISCOVERY_TIMEOUT 60)

add_executable(normfuse_stress_tests)
compile_together(normfuse_stress_tests stress stress/*.cc)
target_link_libraries(normfuse_stress_tests PRIVATE
  normfuse_test_on_cpu normfuse_test_allocations normfuse::cann normfuse::normfuse GTest::gmock_main)
gtest_discover_tests(normfuse_stress_tests DISCOVERY_TIMEOUT 60 NO_PRETTY_VALUES)

# tests/consumer runs them. Here they get compile commands, for the linter.
add_library(normfuse_clients OBJECT EXCLUDE_FROM_ALL consumer/ge_bare_names.cc consumer/as_clients_do.cc)
target_link_libraries(normfuse_clients PRIVATE normfuse::cann)
set_target_properties(normfuse_clients PROPERTIES CXX_STANDARD 11)

function(add_example_test example expected)
  add_test(NAME Example.${example} COMMAND example_${example})
  set_tests_properties(Example.${example} PROPERTIES PASS_REGULAR_EXPRESSION "^${expected}\n$")
endfunction()
add_example_test(add_rms_norm_cast "x = 4, rstd = 0.25, y = 1.5")
add_example_test(aclnn_add_rms_norm_cast "x = 4, rstd = 0.25, y = 1.5")
add_example_test(atb_layer_norm_with_stride "k: -1 1 -1 1")
add_example_test(ge_add_rms_norm_cast "x = 4, rstd = 0.25, y = 1.5")
add_example_test(graph "norm = AddRmsNormCast\nx = 4, y = 1.5")
add_example_test(plan "residual = 8, rstd = 0.125, y = 0.5")
add_example_test(leaky_relu "default: -0.02 3\nalpha 0.5: -1 3\nacme_LeakyRelu: alpha is 2, but must be at most 1")
add_example_test(batch_norm "NC1HWC0 \\[1, 1, 1, 2, 16\\]: -1 8 0, 1 12 0")

add_test(NAME Docs.ArgumentTablesAreCurrent
  COMMAND normfuse_argument_tables --check ${PROJECT_SOURCE_DIR}/docs/operators)

# Sanitized code needs its runtime linked first, and more address space than an emulator gives.
if(NORMFUSE_SANITIZE OR CMAKE_CROSSCOMPILING)
  return()
endif()

if(NORMFUSE_PYTHON)
  find_package(Python REQUIRED COMPONENTS Interpreter)
  # Importing PyTorch takes seconds, so the files share three processes. `pytest` runs any one.
  file(GLOB compiler CONFIGURE_DEPENDS python/test_backend*.py python/test_torch_functions.py)
  file(GLOB command_line CONFIGURE_DEPENDS python/test_cli*.py)
  file(GLOB others CONFIGURE_DEPENDS python/test_*.py)
  list(REMOVE_ITEM others ${compiler} ${command_line})
  foreach(name compiler others command_line)
    add_test(NAME Python.${name} COMMAND Python::Interpreter -m pytest -q -p no:cacheprovider ${${name}})
    set_tests_properties(Python.${name} PROPERTIES
      ENVIRONMENT "PYTHONPATH=${PROJECT_BINARY_DIR}/python;NORMFUSE_COMMAND=$<TARGET_FILE:normfuse_command>"
      TIMEOUT 900 COST 100)
  endforeach()
endif()

if(NORMFUSE_PYTHON)
  add_test(NAME Example.profile_casts
    COMMAND Python::Interpreter ${PROJECT_SOURCE_DIR}/examples/profile_casts.py casts)
  set_tests_properties(Example.profile_casts PROPERTIES
    ENVIRONMENT PYTHONPATH=${PROJECT_BINARY_DIR}/python
    PASS_REGULAR_EXPRESSION "biased = Add\\(x, bias\\) -> float16")
endif()

add_test(NAME Install.MovedPrefix
  COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/consumer/run ${PROJECT_BINARY_DIR} ${CMAKE_INSTALL_LIBDIR})
set_tests_properties(Install.MovedPrefix PROPERTIES
  ENVIRONMENT "CXX=${CMAKE_CXX_COMPILER};CMAKE_GENERATOR=${CMAKE_GENERATOR}")

find_program(QEMU qemu-x86_64)
if(QEMU AND CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  # Other tests run these CPUs' targets natively. This one looks for an instruction that they lack.
  foreach(cpu qemu64 Nehalem)
    add_test(NAME OldCpu.${cpu}
      COMMAND ${QEMU} -cpu ${cpu} $<TARGET_FILE:normfuse_tests> --gtest_filter=*Digest*_float16:*Digest*_bfloat16_unfused:KnownValues.*:*.KnownValues:TransData.Channels*:LayerNorm.Cancellation:Gradient.Known*)
  endforeach()
endif()
