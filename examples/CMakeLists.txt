foreach(example add_rms_norm_cast plan)
  add_executable(example_${example} ${example}.cc)
  target_link_libraries(example_${example} PRIVATE normfuse::normfuse)
endforeach()
