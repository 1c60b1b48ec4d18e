# Fails if LIBRARY exports more than the C API, or needs LLVM or CUDA to load.
execute_process(COMMAND ${NM} -D --defined-only --format=just-symbols ${LIBRARY}
  OUTPUT_VARIABLE exports COMMAND_ERROR_IS_FATAL ANY)
string(REGEX MATCHALL "[^\n]+" exports "${exports}")
file(READ ${HEADER} header)
string(REPLACE "\n" " " header "${header}")
string(REGEX MATCHALL "GEMS_API [a-z0-9_ *]+\\(" declared "${header}")
list(FILTER declared INCLUDE REGEX "gems_")
list(TRANSFORM declared REPLACE ".*[ *](gems_[a-z_]+)\\($" "\\1")
list(SORT exports)
list(SORT declared)
if(NOT exports STREQUAL declared)
  message(FATAL_ERROR "exported: ${exports}\ndeclared: ${declared}")
endif()

file(GET_RUNTIME_DEPENDENCIES LIBRARIES ${LIBRARY}
  RESOLVED_DEPENDENCIES_VAR needed)
list(FILTER needed INCLUDE REGEX "/lib(LLVM|MLIR|cu|nv)[^/]*$")
if(needed)
  message(FATAL_ERROR "${LIBRARY} needs ${needed}")
endif()
