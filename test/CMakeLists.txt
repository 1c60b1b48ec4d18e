function(gems_has_numpy result python)
  execute_process(COMMAND ${python} -c "import numpy"
                  RESULT_VARIABLE failed OUTPUT_QUIET ERROR_QUIET)
  if(failed)
    set(${result} FALSE PARENT_SCOPE)
  endif()
endfunction()
find_program(GEMS_NUMPY_PYTHON python3 VALIDATOR gems_has_numpy REQUIRED
             DOC "A Python that has NumPy")

# A test that ctest lists as skipped.
function(gems_skip_test name reason)
  message(STATUS "The ${name} tests will be skipped: ${reason}")
  add_test(NAME ${name} COMMAND ${CMAKE_COMMAND} -E echo "SKIPPED: ${reason}")
  set_tests_properties(${name} PROPERTIES SKIP_REGULAR_EXPRESSION SKIPPED)
endfunction()

# gems_sharded_test(NAME command...) runs a long GoogleTest program as several
# tests, so that `ctest -j` runs them side by side. Exit status 77 is a skip.
function(gems_sharded_test name)
  foreach(shard RANGE 3)
    add_test(NAME ${name}-${shard} COMMAND ${ARGN})
    set_tests_properties(${name}-${shard} PROPERTIES
      ENVIRONMENT "GTEST_TOTAL_SHARDS=4;GTEST_SHARD_INDEX=${shard}"
      SKIP_RETURN_CODE 77)
  endforeach()
endfunction()

add_subdirectory(numerics)
add_subdirectory(kernels)
add_subdirectory(lit)
add_subdirectory(modules)
add_subdirectory(runtime)
add_subdirectory(tools)
# Another project's compiler can't link a sanitized library.
if(NOT CMAKE_CXX_FLAGS MATCHES -fsanitize)
  add_subdirectory(package)
  add_subdirectory(python)
  add_subdirectory(extending)
endif()
