set(CMAKE_CUDA_COMPILER ${CUDAToolkit_NVCC_EXECUTABLE})
set(CMAKE_CUDA_ARCHITECTURES 90 CACHE STRING "The GPUs that CUB is built for")
set(CMAKE_CUDA_STANDARD 17)
set(CMAKE_CUDA_RUNTIME_LIBRARY None)
enable_language(CUDA)

add_library(gems-bench-peers MODULE Cub.cu Cusolver.cpp)
target_include_directories(gems-bench-peers PRIVATE
  ${PROJECT_SOURCE_DIR}/runtime/include)
target_link_libraries(gems-bench-peers PRIVATE CUDA::cusolver CUDA::cudart)
