# Sets NORMFUSE_HIGHWAY to the system's Highway, or else to a pinned download.
find_package(hwy 1.0.3 CONFIG QUIET)
# Highway's NEON needs AES, which some CPUs lack and no kernel uses. 1.0.3 has no other.
if(hwy_VERSION VERSION_GREATER 1.0.3)
  add_compile_definitions(NORMFUSE_NEON=HWY_NEON_WITHOUT_AES)
else()
  add_compile_definitions(NORMFUSE_NEON=HWY_NEON)
endif()
if(hwy_FOUND)
  set(NORMFUSE_HIGHWAY hwy::hwy)
  return()
endif()

set(NORMFUSE_HIGHWAY_URL https://github.com/google/highway/archive/refs/tags/1.0.3.tar.gz
    CACHE STRING "Highway 1.0.3's source archive, as a URL or a file")
message(STATUS "Highway is not installed (Debian: libhwy-dev); using ${NORMFUSE_HIGHWAY_URL}")
include(FetchContent)
# SOURCE_SUBDIR keeps Highway's own build out, with its tests and install rules.
FetchContent_Declare(highway
  URL ${NORMFUSE_HIGHWAY_URL}
  URL_HASH SHA256=566fc77315878473d9a6bd815f7de78c73734acdcb745c3dde8579560ac5440e
  SOURCE_SUBDIR none)
FetchContent_MakeAvailable(highway)
add_library(normfuse_highway STATIC
  ${highway_SOURCE_DIR}/hwy/per_target.cc ${highway_SOURCE_DIR}/hwy/targets.cc)
target_include_directories(normfuse_highway SYSTEM PUBLIC ${highway_SOURCE_DIR})
target_compile_definitions(normfuse_highway PUBLIC HWY_STATIC_DEFINE)
set(NORMFUSE_HIGHWAY normfuse_highway)
