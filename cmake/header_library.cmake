include(FetchContent)

# Provides PACKAGE::PACKAGE, a library of headers alone: the system's, or else a pinned download.
# The cache variable NORMFUSE_<OPTION>_URL can name another place for that.
function(find_header_library package least_version)
  cmake_parse_arguments(PARSE_ARGV 2 arg "" "DEBIAN;OPTION;URL;SHA256" "")
  find_package(${package} ${least_version} CONFIG QUIET)
  if(${package}_FOUND)
    return()
  endif()

  set(url NORMFUSE_${arg_OPTION}_URL)
  set(${url} ${arg_URL} CACHE STRING "The source archive at ${arg_URL}, as a URL or a file")
  message(STATUS "${package} is not installed (Debian: ${arg_DEBIAN}); using ${${url}}")
  string(TOLOWER ${arg_OPTION} name)
  FetchContent_Declare(${name} URL ${${url}} URL_HASH SHA256=${arg_SHA256} SOURCE_SUBDIR none)
  FetchContent_MakeAvailable(${name})
  add_library(${package}::${package} INTERFACE IMPORTED)
  target_include_directories(${package}::${package} INTERFACE ${${name}_SOURCE_DIR}/include)
endfunction()
