# Most of a small file's build goes into the standard library's headers and templates, so files are
# compiled in groups. No two files of a group may have a private name in common.
option(NORMFUSE_GROUPS "Compile sources in groups, which takes half the time" ON)

# compile_together(TARGET GROUP FILE_OR_PATTERN...) adds those files to the target.
function(compile_together target group)
  file(GLOB sources CONFIGURE_DEPENDS ${ARGN})
  target_sources(${target} PRIVATE ${sources})
  set_source_files_properties(${sources} PROPERTIES UNITY_GROUP ${group})
  set_target_properties(${target} PROPERTIES UNITY_BUILD ${NORMFUSE_GROUPS} UNITY_BUILD_MODE GROUP)
endfunction()

# A Release build has -O3, which is for hot loops. This sets a level that builds sooner.
function(optimise target level)
  target_compile_options(${target} PRIVATE $<$<CONFIG:Release>:-O${level}>)
endfunction()
