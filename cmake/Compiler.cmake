# Finds MLIR and says how the compiler's libraries are built.
find_program(GEMS_LLVM_CONFIG llvm-config-22)
if(GEMS_LLVM_CONFIG)
  execute_process(COMMAND ${GEMS_LLVM_CONFIG} --prefix
                  OUTPUT_VARIABLE llvm_prefix OUTPUT_STRIP_TRAILING_WHITESPACE)
endif()
find_package(MLIR REQUIRED CONFIG HINTS ${llvm_prefix})
if(NOT LLVM_VERSION_MAJOR EQUAL 22)
  message(FATAL_ERROR "gems needs LLVM and MLIR 22, not ${LLVM_VERSION}")
endif()
find_program(GEMS_TBLGEN mlir-tblgen HINTS ${LLVM_TOOLS_BINARY_DIR} REQUIRED)

# Generated headers live apart, so that they count as system headers.
set(GEMS_GENERATED ${PROJECT_BINARY_DIR}/generated)
file(MAKE_DIRECTORY ${GEMS_GENERATED}/gems)

add_library(gems_mlir INTERFACE)
target_include_directories(gems_mlir INTERFACE
  ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/runtime/include)
target_include_directories(gems_mlir SYSTEM INTERFACE
  ${MLIR_INCLUDE_DIRS} ${LLVM_INCLUDE_DIRS} ${GEMS_GENERATED})
target_link_libraries(gems_mlir INTERFACE MLIR LLVM)
# The compiler's time goes to the shared LLVM; more than -O1 only slows the build.
target_compile_options(gems_mlir INTERFACE $<$<CONFIG:Release>:-O1>)

file(CONFIGURE OUTPUT ${GEMS_GENERATED}/Precompiled.cpp CONTENT "")
add_library(gems_precompiled OBJECT ${GEMS_GENERATED}/Precompiled.cpp)
target_link_libraries(gems_precompiled PRIVATE gems_mlir)
target_precompile_headers(gems_precompiled PRIVATE
  <mlir/Dialect/Arith/IR/Arith.h>
  <mlir/Dialect/Complex/IR/Complex.h>
  <mlir/Dialect/Func/IR/FuncOps.h>
  <mlir/Dialect/GPU/IR/GPUDialect.h>
  <mlir/Dialect/LLVMIR/LLVMDialect.h>
  <mlir/Dialect/Linalg/IR/Linalg.h>
  <mlir/Dialect/Math/IR/Math.h>
  <mlir/Dialect/MemRef/IR/MemRef.h>
  <mlir/Dialect/SCF/IR/SCF.h>
  <mlir/Dialect/Tensor/IR/Tensor.h>
  <mlir/Dialect/Vector/IR/VectorOps.h>
  <mlir/Interfaces/TilingInterface.h>
  <mlir/Pass/PassManager.h>
  # Its ops would take most of each file's time.
  ${PROJECT_SOURCE_DIR}/dialect/Gems.h)

# gems_compiler_library(NAME source...)
function(gems_compiler_library name)
  add_library(${name} STATIC ${ARGN})
  target_link_libraries(${name} PUBLIC gems_mlir)
  target_precompile_headers(${name} REUSE_FROM gems_precompiled)
endfunction()

# gems_tablegen(OUTPUT SOURCE flag...) writes generated/gems/OUTPUT.
function(gems_tablegen output source)
  set(path ${GEMS_GENERATED}/gems/${output})
  list(TRANSFORM MLIR_INCLUDE_DIRS PREPEND -I OUTPUT_VARIABLE includes)
  add_custom_command(
    OUTPUT ${path}
    COMMAND ${GEMS_TBLGEN} ${CMAKE_CURRENT_SOURCE_DIR}/${source} ${ARGN} ${includes}
            -I${PROJECT_SOURCE_DIR} --write-if-changed -o ${path} -d ${path}.d
    DEPENDS ${source}
    DEPFILE ${path}.d
    VERBATIM)
  set(generated ${generated} ${path} PARENT_SCOPE)
endfunction()
