# Rules that run gems-compile and link what it makes.

# gems_compile(OUTPUT SOURCE flag...)
function(gems_compile output source)
  set(table ${ARGN})
  list(FILTER table INCLUDE REGEX ^--table=)
  list(TRANSFORM table REPLACE ^--table= "")
  add_custom_command(
    OUTPUT ${output}
    COMMAND gems-compile ${source} -o ${output} ${ARGN}
    DEPENDS gems-compile ${source} ${table}
    VERBATIM)
endfunction()

# Links the built-in modules of TARGET (cuda or cpu) into LIBRARY, which then
# holds the null-terminated array `const gems_module *const gems_builtin_modules[]`.
function(gems_link_builtin_modules library target)
  if(GEMS_PREBUILT_MODULES)
    file(GLOB objects CONFIGURE_DEPENDS ${GEMS_PREBUILT_MODULES}/${target}/*.o)
  else()
    include(${PROJECT_SOURCE_DIR}/runtime/catalogue/Catalogue.cmake)
    gems_compile_catalogue(${target} objects)
  endif()
  set(declarations "")
  set(addresses "")
  foreach(object IN LISTS objects)
    cmake_path(GET object STEM name)
    string(APPEND declarations "extern const gems_module gems_builtin_${name};\n")
    string(APPEND addresses "    &gems_builtin_${name},\n")
  endforeach()
  set(list ${CMAKE_CURRENT_BINARY_DIR}/builtin_${target}.c)
  file(CONFIGURE OUTPUT ${list} CONTENT [[
#include "gems/module.h"
${declarations}
const gems_module *const gems_builtin_modules[] = {
${addresses}    0};
]])
  target_sources(${library} PRIVATE ${list} ${objects})
  # Several targets link the objects, and only one may make them.
  add_custom_target(gems-modules-${target} DEPENDS ${objects})
  add_dependencies(${library} gems-modules-${target})
endfunction()
