# Clang 19 blames the caller for a deprecated function inside libstdc++ 12's stable_sort.
add_compile_options($<$<CXX_COMPILER_ID:Clang>:-Wno-deprecated-declarations>)

find_header_library(CLI11 2.1 DEBIAN libcli11-dev OPTION CLI11
  URL https://github.com/CLIUtils/CLI11/archive/v2.7.2.tar.gz
  SHA256 46eef3101da70852ec7af026e09d485ccee81813331c8c6052d39344443b83da)

add_library(normfuse_files STATIC EXCLUDE_FROM_ALL)
compile_together(normfuse_files files files/*.cc)
optimise(normfuse_files 1)
target_include_directories(normfuse_files PUBLIC .)
target_link_libraries(normfuse_files PUBLIC normfuse_support PRIVATE nlohmann_json::nlohmann_json)

# The Python module has the command too. What links this also links the library's objects.
add_library(normfuse_commands STATIC EXCLUDE_FROM_ALL check/judge.cc random_data.cc)
compile_together(normfuse_commands commands
  bench.cc call.cc command_line.cc inspect.cc manifest.cc run.cc table.cc tensor_sources.cc words.cc)
file(GLOB checking CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} check/*.cc)
list(REMOVE_ITEM checking check/judge.cc)
compile_together(normfuse_commands checking ${checking})
# But for the two that visit every element again and again, these take little time.
optimise(normfuse_commands 1)
set_source_files_properties(check/judge.cc random_data.cc PROPERTIES
  COMPILE_OPTIONS "$<$<CONFIG:Release>:-O2>")
target_link_libraries(normfuse_commands
  PUBLIC normfuse_files
  PRIVATE normfuse_measure normfuse_reference nlohmann_json::nlohmann_json CLI11::CLI11)
target_compile_definitions(normfuse_commands PRIVATE NORMFUSE_VERSION_TEXT="${PROJECT_VERSION}")

add_executable(normfuse_command main.cc)
target_link_libraries(normfuse_command PRIVATE normfuse_commands normfuse_objects normfuse_cuda)
set_target_properties(normfuse_command PROPERTIES OUTPUT_NAME normfuse INSTALL_RPATH_USE_LINK_PATH ON)
install(TARGETS normfuse_command)
