# Provides CLI11::CLI11: the system's, or else a pinned download.
find_package(CLI11 2.1 CONFIG QUIET)
if(CLI11_FOUND)
  return()
endif()

set(NORMFUSE_CLI11_URL https://github.com/CLIUtils/CLI11/archive/v2.7.2.tar.gz
    CACHE STRING "CLI11 2.7.2's source archive, as a URL or a file")
message(STATUS "CLI11 is not installed (Debian: libcli11-dev); using ${NORMFUSE_CLI11_URL}")
include(FetchContent)
FetchContent_Declare(cli11
  URL ${NORMFUSE_CLI11_URL}
  URL_HASH SHA256=46eef3101da70852ec7af026e09d485ccee81813331c8c6052d39344443b83da
  SOURCE_SUBDIR none)
FetchContent_MakeAvailable(cli11)
add_library(CLI11::CLI11 INTERFACE IMPORTED)
target_include_directories(CLI11::CLI11 INTERFACE ${cli11_SOURCE_DIR}/include)
