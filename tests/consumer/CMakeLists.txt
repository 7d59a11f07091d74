# A user's project, built against an installed normfuse.
cmake_minimum_required(VERSION 3.25)
project(consumer LANGUAGES CXX)

find_package(normfuse 0.1 REQUIRED)
add_executable(consumer ../../examples/add_rms_norm_cast.cc)
target_link_libraries(consumer PRIVATE normfuse::normfuse)

add_executable(cann_consumer ../../examples/aclnn_add_rms_norm_cast.cc)
target_link_libraries(cann_consumer PRIVATE normfuse::cann)
