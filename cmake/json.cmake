# Provides nlohmann_json::nlohmann_json: the system's, or else a pinned download.
find_package(nlohmann_json 3.11 CONFIG QUIET)
if(nlohmann_json_FOUND)
  return()
endif()

set(NORMFUSE_JSON_URL https://github.com/nlohmann/json/archive/v3.11.3.tar.gz
    CACHE STRING "nlohmann/json 3.11.3's source archive, as a URL or a file")
message(STATUS "nlohmann/json is not installed (Debian: nlohmann-json3-dev); using ${NORMFUSE_JSON_URL}")
include(FetchContent)
FetchContent_Declare(json
  URL ${NORMFUSE_JSON_URL}
  URL_HASH SHA256=0d8ef5af7f9794e3263480193c491549b2ba6cc74bb018906202ada498a79406
  SOURCE_SUBDIR none)
FetchContent_MakeAvailable(json)
add_library(nlohmann_json::nlohmann_json INTERFACE IMPORTED)
target_include_directories(nlohmann_json::nlohmann_json INTERFACE ${json_SOURCE_DIR}/include)
