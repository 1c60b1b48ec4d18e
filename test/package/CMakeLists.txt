foreach(group Compiler Docs Examples Files Gpu Nvcc)
  add_test(NAME package.${group}
           COMMAND ${GEMS_NUMPY_PYTHON} -B -m unittest -v test_package.${group}
           WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
  set_tests_properties(package.${group} PROPERTIES
    ENVIRONMENT "GEMS_BUILD=${PROJECT_BINARY_DIR};GEMS_CMAKE=${CMAKE_COMMAND};GEMS_CODE_FILE=$<TARGET_PROPERTY:gems,GEMS_CODE_FILE>;GEMS_CPACK=${CMAKE_CPACK_COMMAND}"
    SKIP_REGULAR_EXPRESSION "OK \\(skipped=")
endforeach()
