# gems_link_module(<target> <file.mlir> [NAME <name>] [DEVICE cuda|cpu]
#                  [TABLE <file>] [OPTIONS <flag>...])
#
# Compiles the file, and links it and gems::runtime into the target. The target
# can then include "<name>.gems.h", which declares `gems_module_<name>` for
# gems_add_module. The name defaults to that of the file.
function(gems_link_module target source)
  cmake_parse_arguments(PARSE_ARGV 2 arg "" "NAME;DEVICE;TABLE" "OPTIONS")
  if(DEFINED arg_UNPARSED_ARGUMENTS OR DEFINED arg_KEYWORDS_MISSING_VALUES)
    message(FATAL_ERROR "gems_link_module: unknown or incomplete arguments: "
                        "${arg_UNPARSED_ARGUMENTS} ${arg_KEYWORDS_MISSING_VALUES}")
  endif()
  if(NOT DEFINED arg_NAME)
    cmake_path(GET source STEM LAST_ONLY stem)
    string(REGEX REPLACE "[^A-Za-z0-9]" "_" arg_NAME "${stem}")
  endif()
  if(NOT arg_NAME MATCHES "^[A-Za-z0-9_]+$")
    message(FATAL_ERROR
      "gems_link_module: NAME needs letters, digits and _, not '${arg_NAME}'")
  endif()
  if(NOT DEFINED arg_DEVICE)
    set(arg_DEVICE cuda)
  endif()
  if(NOT arg_DEVICE MATCHES "^(cuda|cpu)$")
    message(FATAL_ERROR
      "gems_link_module: DEVICE must be cuda or cpu, not '${arg_DEVICE}'")
  endif()
  cmake_path(ABSOLUTE_PATH source)
  set(inputs "${source}")
  if(DEFINED arg_TABLE)
    cmake_path(ABSOLUTE_PATH arg_TABLE)
    list(APPEND inputs "${arg_TABLE}")
    list(APPEND arg_OPTIONS "--table=${arg_TABLE}")
  endif()

  set(name gems_module_${arg_NAME})
  set(step ${target}-${name})
  if(TARGET ${step})
    message(FATAL_ERROR
      "gems_link_module: ${target} already has a module of the NAME ${arg_NAME}")
  endif()
  set(folder "${CMAKE_CURRENT_BINARY_DIR}/${target}-modules")
  set(object "${folder}/${arg_NAME}.o")
  file(CONFIGURE OUTPUT "${folder}/${arg_NAME}.gems.h" CONTENT [[
#pragma once
#include <gems/module.h>
#ifdef __cplusplus
extern "C" const gems_module @name@;
#else
extern const gems_module @name@;
#endif
]] @ONLY)
  add_custom_command(
    OUTPUT "${object}"
    COMMAND gems::compile "${source}" -o "${object}" --emit=object
            --symbol=${name} --target=${arg_DEVICE} ${arg_OPTIONS}
    DEPENDS gems::compile ${inputs}
    VERBATIM)
  # The target may belong to another folder, which can't see that command.
  add_custom_target(${step} DEPENDS "${object}")
  add_dependencies(${target} ${step})
  target_sources(${target} PRIVATE "${object}")
  target_include_directories(${target} PRIVATE "${folder}")
  # As a property, since target_link_libraries can't mix its two signatures.
  set_property(TARGET ${target} APPEND PROPERTY LINK_LIBRARIES gems::runtime)
  set_property(TARGET ${target} APPEND PROPERTY INTERFACE_LINK_LIBRARIES
               $<LINK_ONLY:gems::runtime>)
endfunction()
