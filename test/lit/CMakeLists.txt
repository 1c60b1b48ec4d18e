if(GEMS_PREBUILT_MODULES)
  gems_skip_test(lit "no compiler is built")
  return()
endif()

find_program(GEMS_LIT lit HINTS ${LLVM_TOOLS_BINARY_DIR} REQUIRED)
file(GLOB_RECURSE tests RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} CONFIGURE_DEPENDS
     *.mlir *.test)
list(FILTER tests EXCLUDE REGEX "(^|/)Inputs/")
foreach(test IN LISTS tests)
  add_test(NAME lit.${test}
           COMMAND ${GEMS_LIT} -v -Dbuild=${PROJECT_BINARY_DIR}
                   -Dllvm=${LLVM_TOOLS_BINARY_DIR} ${CMAKE_CURRENT_SOURCE_DIR}/${test})
endforeach()
