foreach(tool run bench)
  add_test(NAME gems-${tool}
           COMMAND ${GEMS_NUMPY_PYTHON} -B -m unittest -v test_gems_${tool}
           WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
  set_tests_properties(gems-${tool} PROPERTIES
    ENVIRONMENT GEMS_BIN=${CMAKE_RUNTIME_OUTPUT_DIRECTORY})
endforeach()
