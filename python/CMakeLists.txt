find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module ${SKBUILD_SABI_COMPONENT})

function(ask_python variable code)
  execute_process(COMMAND ${Python_EXECUTABLE} -c "${code}" OUTPUT_VARIABLE answer
                  OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
  set(${variable} ${answer} PARENT_SCOPE)
endfunction()
ask_python(nanobind_ROOT "import nanobind; print(nanobind.cmake_dir())")
ask_python(numpy_headers "import numpy; print(numpy.get_include())")
find_package(nanobind CONFIG REQUIRED)

# The library is linked in, so that a wheel is one file that shares no symbol with another copy.
nanobind_add_module(normfuse_python STABLE_ABI NB_STATIC NB_SUPPRESS_WARNINGS NOMINSIZE NB_DOMAIN normfuse)
compile_together(normfuse_python module src/*.cc)
optimise(normfuse_python 2)
# nanobind's own sources are built here, under warnings that are not theirs.
get_target_property(nanobind_library normfuse_python LINK_LIBRARIES)
target_compile_options(${nanobind_library} PRIVATE -w)
optimise(${nanobind_library} 2)
target_link_libraries(normfuse_python PRIVATE
  normfuse_commands normfuse_objects normfuse_cuda normfuse_support ${CMAKE_DL_LIBS})
target_include_directories(normfuse_python SYSTEM PRIVATE ${numpy_headers})
target_compile_definitions(normfuse_python PRIVATE NORMFUSE_VERSION_TEXT="${PROJECT_VERSION}")
export_only(normfuse_python PyInit_*)
set_target_properties(normfuse_python PROPERTIES
  OUTPUT_NAME _core LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/normfuse)
install(TARGETS normfuse_python DESTINATION normfuse COMPONENT python EXCLUDE_FROM_ALL)

# With these links, this folder of the build serves as PYTHONPATH.
file(GLOB sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} normfuse/*.py normfuse/*torch)
file(MAKE_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/normfuse)
foreach(source ${sources})
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/${source} ${CMAKE_CURRENT_BINARY_DIR}/${source} SYMBOLIC)
endforeach()
