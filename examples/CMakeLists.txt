# A project of its own, for an installed gems:
#   cmake -S examples -B build-examples -DCMAKE_PREFIX_PATH=PREFIX
# Each program runs on the GPU, or on the emulator with --emulate.
cmake_minimum_required(VERSION 3.25)
project(gems-examples LANGUAGES C CXX)

find_package(gems 0.1 REQUIRED)

foreach(source kabsch.cpp pca.c transmittance.cpp)
  cmake_path(GET source STEM name)
  add_executable(${name} ${source})
  target_compile_features(${name} PRIVATE c_std_99 cxx_std_17)
  target_link_libraries(${name} PRIVATE gems::runtime m)
endforeach()
