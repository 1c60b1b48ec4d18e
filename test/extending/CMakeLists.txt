if(GEMS_PREBUILT_MODULES OR NOT GEMS_TORCH_PYTHON)
  gems_skip_test(extending "it needs the compiler and the Python binding")
  return()
endif()

add_test(NAME extending
  COMMAND ${GEMS_TORCH_PYTHON} -B ${CMAKE_CURRENT_SOURCE_DIR}/add_op.py
          ${PROJECT_SOURCE_DIR} ${PROJECT_BINARY_DIR} ${CMAKE_CURRENT_BINARY_DIR}/work
          ${PROJECT_BINARY_DIR}/test/python/site/gems)
set_tests_properties(extending PROPERTIES
  FIXTURES_REQUIRED python-binding TIMEOUT 1800
  ENVIRONMENT "CC=${CMAKE_C_COMPILER};CXX=${CMAKE_CXX_COMPILER}")
