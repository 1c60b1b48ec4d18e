find_package(GTest REQUIRED)

# The reference LAPACK, linked statically so that the binary can be copied to a
# GPU machine that has none.
file(GLOB fortran_dirs /usr/lib/gcc/${CMAKE_LIBRARY_ARCHITECTURE}/*)
find_library(GEMS_LAPACK liblapack.a PATH_SUFFIXES lapack REQUIRED)
find_library(GEMS_BLAS libblas.a PATH_SUFFIXES blas REQUIRED)
find_library(GEMS_GFORTRAN libgfortran.a HINTS ${fortran_dirs} REQUIRED)
# libgfortran needs this on x86-64; elsewhere there is none.
find_library(GEMS_QUADMATH libquadmath.a HINTS ${fortran_dirs})

add_executable(gems-numerics-test
  Boundaries.cpp
  CumprodHarness.cpp
  CumprodTest.cpp
  ExecutionTest.cpp
  Families.cpp
  GpuTest.cpp
  Harness.cpp
  ReferenceTest.cpp
  SvdClassTest.cpp
  SvdHarness.cpp
  SvdTest.cpp)
target_precompile_headers(gems-numerics-test PRIVATE Harness.h)
# Nearly all the time goes to the kernels and to gems-support.
target_compile_options(gems-numerics-test PRIVATE -O1)
target_link_libraries(gems-numerics-test PRIVATE
  gems-support GTest::gtest ${GEMS_LAPACK} ${GEMS_BLAS} ${GEMS_GFORTRAN}
  $<$<BOOL:${GEMS_QUADMATH}>:${GEMS_QUADMATH}>)

# Two shards a device, so that `ctest -j2` runs them side by side.
foreach(device cpu cuda)
  foreach(shard 0 1)
    add_test(NAME numerics-${device}-${shard}
             COMMAND gems-numerics-test --device=${device})
    set_tests_properties(numerics-${device}-${shard} PROPERTIES
      ENVIRONMENT "GTEST_TOTAL_SHARDS=2;GTEST_SHARD_INDEX=${shard}"
      SKIP_RETURN_CODE 77)
  endforeach()
endforeach()
