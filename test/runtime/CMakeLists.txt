find_package(GTest REQUIRED)
find_package(zstd REQUIRED CONFIG)
include(GoogleTest)

add_library(gems-mock-module MODULE MockModule.c)
target_include_directories(gems-mock-module PRIVATE
  ${PROJECT_SOURCE_DIR}/runtime/include)
add_library(gems-other-library MODULE OtherLibrary.c)
add_library(gems-fake-driver SHARED FakeDriver.cpp)
# Only the name inside the file is the driver's, so nothing finds it by chance.
set_target_properties(gems-fake-driver PROPERTIES NO_SONAME ON)
target_link_options(gems-fake-driver PRIVATE LINKER:-soname,libcuda.so.1)

add_executable(gems-runtime-test
  ApiTest.cpp
  ClusterTest.cpp
  ContextTest.cpp
  CudaTest.cpp
  EmulatorTest.cpp
  FoldingTest.cpp
  FrozenAbi.c
  FrozenModuleTest.cpp
  LoadingTest.cpp
  Mock.cpp
  PlanCacheTest.cpp
  ValueTest.cpp
  WrapperTest.cpp)
# The mock module reads its descriptor from the program.
set_target_properties(gems-runtime-test PROPERTIES ENABLE_EXPORTS ON)
target_compile_definitions(gems-runtime-test PRIVATE
  FROZEN_FOLDER="${CMAKE_CURRENT_SOURCE_DIR}/frozen"
  HAS_CODE_FOR_SM_90=$<STREQUAL:$<TARGET_PROPERTY:gems,GEMS_MACHINE_CODE>,90>
  HOST_TRIPLE="${CMAKE_SYSTEM_PROCESSOR}-unknown-linux-gnu"
  MOCK_MODULE="../lib/$<TARGET_FILE_NAME:gems-mock-module>"
  MOCK_OTHER="../lib/$<TARGET_FILE_NAME:gems-other-library>"
  FAKE_DRIVER="../lib/$<TARGET_FILE_NAME:gems-fake-driver>")
# Optimising the assertions takes longer than running them.
target_compile_options(gems-runtime-test PRIVATE -O0)
target_link_libraries(gems-runtime-test PRIVATE
  gems::runtime GTest::gtest_main zstd::libzstd_static ${CMAKE_DL_LIBS})
add_dependencies(gems-runtime-test
  gems-fake-driver gems-mock-module gems-other-library)
gtest_discover_tests(gems-runtime-test TEST_PREFIX runtime.)

add_test(NAME runtime.Library.IsThin
  COMMAND ${CMAKE_COMMAND} -DLIBRARY=$<TARGET_FILE:gems> -DNM=${CMAKE_NM}
    -DHEADER=${PROJECT_SOURCE_DIR}/runtime/include/gems/gems.h
    -P ${CMAKE_CURRENT_SOURCE_DIR}/CheckLibrary.cmake)
