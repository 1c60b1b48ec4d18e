find_package(GTest REQUIRED)

if(NOT GEMS_PTXAS)
  gems_skip_test(kernels "no ptxas was found")
  return()
endif()

add_executable(gems-kernels-test AssembleTest.cpp)
target_compile_definitions(gems-kernels-test PRIVATE
  PTXAS="${GEMS_PTXAS}" PTXAS_CACHE="${GEMS_PTXAS_CACHE}")
target_compile_options(gems-kernels-test PRIVATE -O0)
target_link_libraries(gems-kernels-test PRIVATE GTest::gtest_main gems_assembler)
gems_sharded_test(kernels gems-kernels-test)
