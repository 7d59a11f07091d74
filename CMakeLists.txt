cmake_minimum_required(VERSION 3.25)
file(READ include/normfuse/version.h version)
string(REGEX REPLACE ".*MAJOR ([0-9]+).*MINOR ([0-9]+).*PATCH ([0-9]+).*" "\\1.\\2.\\3" version "${version}")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS include/normfuse/version.h)
project(normfuse VERSION ${version} LANGUAGES CXX
        DESCRIPTION "Fused normalisation operators for transformer models")

option(BUILD_TESTING "Build the tests, and the examples that they run" OFF)
option(NORMFUSE_BENCHMARKS "Build the benchmarks" OFF)
option(NORMFUSE_CLI "Build the command line, which the tests and the Python module do anyway" ON)
option(NORMFUSE_CUDA "Build the CUDA device, which needs nvcc" OFF)
option(NORMFUSE_PYTHON "Build the Python module" OFF)
option(NORMFUSE_WERROR "Treat warnings as errors" OFF)
set(NORMFUSE_SANITIZE "" CACHE STRING "Sanitizers, as for -fsanitize=")

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

# A multiply-add that the compiler fused on one target and not on another would change bits.
add_compile_options(
  "$<$<COMPILE_LANGUAGE:CXX>:-fno-fast-math;-ffp-contract=off;-Wall;-Wextra;-Wshadow>"
  $<$<AND:$<COMPILE_LANGUAGE:CXX>,$<BOOL:${NORMFUSE_WERROR}>>:-Werror>)
if(NORMFUSE_SANITIZE AND NORMFUSE_CUDA)
  message(FATAL_ERROR "NORMFUSE_SANITIZE checks the CUDA kernels in emulation; turn NORMFUSE_CUDA off")
endif()
if(NORMFUSE_SANITIZE)
  # Instrumented, GCC 12 reports uninitialised reads of the alternatives that a variant does not hold.
  add_compile_options(-fsanitize=${NORMFUSE_SANITIZE} -fno-sanitize-recover=all
                      $<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized>)
  add_link_options(-fsanitize=${NORMFUSE_SANITIZE})
endif()

include(GNUInstallDirs)
include(cmake/exports.cmake)
include(cmake/groups.cmake)
include(cmake/highway.cmake)
include(cmake/header_library.cmake)
find_header_library(nlohmann_json 3.11 DEBIAN nlohmann-json3-dev OPTION JSON
  URL https://github.com/nlohmann/json/archive/v3.11.3.tar.gz
  SHA256 0d8ef5af7f9794e3263480193c491549b2ba6cc74bb018906202ada498a79406)
find_package(Threads REQUIRED)

if(NORMFUSE_CUDA)
  include(cmake/cuda.cmake)
endif()

add_subdirectory(src)
add_subdirectory(cann)
if(NORMFUSE_CLI OR NORMFUSE_PYTHON OR BUILD_TESTING)
  add_subdirectory(cli)
endif()
include(cmake/install.cmake)
if(NORMFUSE_PYTHON)
  add_subdirectory(python)
endif()

if(PROJECT_IS_TOP_LEVEL)
  add_subdirectory(examples)
  add_subdirectory(bench)
  if(BUILD_TESTING)
    enable_testing()
    add_subdirectory(tools)
    add_subdirectory(tests)
  endif()
endif()
