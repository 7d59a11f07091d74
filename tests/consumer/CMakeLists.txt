# A user's project, built against an installed normfuse.
cmake_minimum_required(VERSION 3.25)
project(consumer LANGUAGES CXX)

find_package(normfuse 0.1 REQUIRED)
add_executable(consumer ../../examples/add_rms_norm_cast.cc)
target_link_libraries(consumer PRIVATE normfuse::normfuse)

foreach(example leaky_relu batch_norm)
  add_executable(${example} ../../examples/${example}.cc)
  target_link_libraries(${example} PRIVATE normfuse::normfuse)
endforeach()

add_executable(cann_consumer ../../examples/aclnn_add_rms_norm_cast.cc)
target_link_libraries(cann_consumer PRIVATE normfuse::cann)

add_executable(ge_consumer ge_bare_names.cc)
target_link_libraries(ge_consumer PRIVATE normfuse::cann)
