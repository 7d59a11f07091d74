# Turns CUDA on, for sm_80, sm_90, and PTX for what is newer.
if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES AND NOT DEFINED ENV{CUDAARCHS})
  set(CMAKE_CUDA_ARCHITECTURES 80-real 90)
endif()
enable_language(CUDA)
if(CMAKE_VERSION VERSION_LESS 3.25.2)
  # It does not know yet that nvcc has C++20.
  set(CMAKE_CUDA20_STANDARD_COMPILE_OPTION -std=c++20)
  set(CMAKE_CUDA20_EXTENSION_COMPILE_OPTION -std=c++20)
endif()
set(CMAKE_CUDA_STANDARD 20)
set(CMAKE_CUDA_VISIBILITY_PRESET hidden)
# Statically, so that the library loads where there is no CUDA.
set(CMAKE_CUDA_RUNTIME_LIBRARY None)
find_package(CUDAToolkit 12.0 REQUIRED)
