# Adds the CPU's kernels to normfuse_objects.

# A file in formulas/rows is a formula: rms_norm-inl.h holds the struct RmsNorm.
file(GLOB formula_files CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} formulas/rows/*-inl.h)
foreach(formula_file ${formula_files})
  string(REGEX REPLACE ".*/(.*)-inl.h" "\\1" stem ${formula_file})
  string(REPLACE _ ";" words ${stem})
  set(formula "")
  foreach(word ${words})
    string(SUBSTRING ${word} 0 1 initial)
    string(SUBSTRING ${word} 1 -1 rest)
    string(TOUPPER ${initial} initial)
    string(APPEND formula ${initial}${rest})
  endforeach()
  set(source ${CMAKE_CURRENT_BINARY_DIR}/formulas/${stem}.cc)
  configure_file(cpu/rows/compiled.cc.in ${source} @ONLY)
  list(APPEND compiled_formulas ${source})
endforeach()

# Each is compiled by itself, since Highway includes a kernel's file again for every vector target.
file(GLOB_RECURSE kernels CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} cpu/*.cc)
target_sources(normfuse_objects PRIVATE ${kernels} ${compiled_formulas})

# The vector code is explicit. What the compiler adds packs pointers that were stored one by one,
# which stalls on every call, and its copies of loops for each branch in them only add build time.
set_source_files_properties(${kernels} ${compiled_formulas} PROPERTIES COMPILE_OPTIONS
  "-fno-tree-vectorize;-fno-tree-slp-vectorize;-fno-math-errno")
# These leave their loops to the compiler.
set_source_files_properties(
  cpu/elementwise/plain_casts.cc cpu/elementwise/tile_chain.cc cpu/layouts/image_copy.cc
  cpu/layouts/strided_walk.cc cpu/rows/non_finite.cc cpu/rows/weight_sums.cc cpu/sequential_output.cc
  PROPERTIES COMPILE_OPTIONS "$<$<CONFIG:Release>:-O3>")
# Kernels run with traps off. Without this, no loop that rounds or compares would be vectorised.
set_property(SOURCE cpu/elementwise/plain_casts.cc APPEND PROPERTY COMPILE_OPTIONS
             -fno-trapping-math -fno-math-errno)
if(NORMFUSE_SANITIZE MATCHES address)
  # Tracking the scope of each inlined vector takes most of the time of a sanitized build.
  set_property(SOURCE ${compiled_formulas} cpu/elementwise/arithmetic.cc cpu/elementwise/vector_casts.cc
                      cpu/rows/quantiser.cc
               APPEND PROPERTY COMPILE_OPTIONS -fno-sanitize-address-use-after-scope)
endif()
if(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64" AND CMAKE_CXX_COMPILER_ID STREQUAL GNU)
  # GCC 12's hoisting crashes on some loops over SVE's vectors. Its first scheduling pass moves all
  # of a block's loads to the top, and the sums then spill.
  set_property(SOURCE ${compiled_formulas} APPEND PROPERTY COMPILE_OPTIONS
               -fno-code-hoisting -fno-schedule-insns)
endif()
