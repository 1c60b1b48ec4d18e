find_package(GTest REQUIRED)
find_package(zstd REQUIRED CONFIG)
find_program(GEMS_PTXAS ptxas HINTS /usr/local/cuda/bin)

if(NOT GEMS_PTXAS)
  gems_skip_test(kernels "no ptxas was found")
  return()
endif()

# The very modules that libgems links, which it does not export.
get_target_property(modules gems SOURCES)
list(FILTER modules INCLUDE REGEX "\\.o$|/builtin_cuda\\.c$")
add_executable(gems-kernels-test AssembleTest.cpp ${modules})
add_dependencies(gems-kernels-test gems)
target_compile_definitions(gems-kernels-test PRIVATE PTXAS="${GEMS_PTXAS}")
target_compile_options(gems-kernels-test PRIVATE -O0)
target_include_directories(gems-kernels-test PRIVATE
  ${PROJECT_SOURCE_DIR}/runtime/include)
target_link_libraries(gems-kernels-test PRIVATE GTest::gtest_main zstd::libzstd_static)
gems_sharded_test(kernels gems-kernels-test)
