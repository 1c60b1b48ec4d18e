find_package(GTest REQUIRED)
find_package(zstd REQUIRED CONFIG)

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
  ForcedTest.cpp
  GpuTest.cpp
  Harness.cpp
  LeadingTest.cpp
  PolarTest.cpp
  RecurrenceTest.cpp
  ReferenceTest.cpp
  SegmentTest.cpp
  SvdBlockTest.cpp
  SvdClassTest.cpp
  SvdHarness.cpp
  SvdLargeTest.cpp
  SvdReductionTest.cpp
  SvdSmallTest.cpp
  SvdTest.cpp)
include(Forced.cmake)
target_include_directories(gems-numerics-test PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_precompile_headers(gems-numerics-test PRIVATE Harness.h)
# Nearly all the time goes to the kernels and to gems-support.
target_compile_options(gems-numerics-test PRIVATE -O1)
target_link_libraries(gems-numerics-test PRIVATE
  gems-support GTest::gtest ${GEMS_LAPACK} ${GEMS_BLAS} ${GEMS_GFORTRAN}
  $<$<BOOL:${GEMS_QUADMATH}>:${GEMS_QUADMATH}> zstd::libzstd_static)

# What has plans of its own where f64 is slow.
set(paired "Cumprod.*:CumprodHazards.*:Segments.Any*:Segments.Extreme*:Segments.Wrong*:Recurrences.*\
-*.LinesThat*:*.LinesEnough*:*/*f64*:*/*c128*:*/*i*:*/*u8*:*/*bool*")
set(single "SvdLarge.*:SvdSquat.*:Svd.NonFinite*:Svd.Bits*:Svd.Overflowing*:Leading.*:Polar.*\
-*/f64:*/c128:*/f16")
foreach(device cpu cuda)
  gems_sharded_test(numerics-${device} gems-numerics-test --device=${device})
  add_test(NAME numerics-${device}-slow-f64
           COMMAND gems-numerics-test --device=${device} --gtest_filter=${paired})
  add_test(NAME numerics-${device}-slow-f64-svd
           COMMAND gems-numerics-test --device=${device} --gtest_filter=${single})
  set_tests_properties(numerics-${device}-slow-f64 numerics-${device}-slow-f64-svd PROPERTIES
    ENVIRONMENT GEMS_SLOW_F64=1 SKIP_RETURN_CODE 77)
endforeach()
