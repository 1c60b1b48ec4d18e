foreach(tool run bench)
  add_test(NAME gems-${tool}
           COMMAND ${GEMS_NUMPY_PYTHON} -B -m unittest -v test_gems_${tool}
           WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
  set_tests_properties(gems-${tool} PROPERTIES
    ENVIRONMENT GEMS_BIN=${CMAKE_RUNTIME_OUTPUT_DIRECTORY})
endforeach()

if(TARGET gems-compile AND TARGET gems-tune-program)
  add_test(NAME gems-tune
           COMMAND ${GEMS_NUMPY_PYTHON} -B -m unittest -v test_gems_tune
                   test_gems_retune
           WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
  set_tests_properties(gems-tune PROPERTIES
    ENVIRONMENT GEMS_BIN=${CMAKE_RUNTIME_OUTPUT_DIRECTORY})
else()
  gems_skip_test(gems-tune "it needs the compiler and Python 3.11")
endif()
