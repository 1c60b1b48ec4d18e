function(gems_has_numpy result python)
  execute_process(COMMAND ${python} -c "import numpy"
                  RESULT_VARIABLE failed OUTPUT_QUIET ERROR_QUIET)
  if(failed)
    set(${result} FALSE PARENT_SCOPE)
  endif()
endfunction()
find_program(GEMS_NUMPY_PYTHON python3 VALIDATOR gems_has_numpy REQUIRED
             DOC "A Python that has NumPy")

foreach(tool run bench)
  add_test(NAME gems-${tool}
           COMMAND ${GEMS_NUMPY_PYTHON} -B -m unittest -v test_gems_${tool}
           WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
  set_tests_properties(gems-${tool} PROPERTIES
    ENVIRONMENT GEMS_BIN=${CMAKE_RUNTIME_OUTPUT_DIRECTORY})
endforeach()
