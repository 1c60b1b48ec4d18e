# Assembles the built-in kernels ahead of time, where there is a ptxas.
find_program(GEMS_PTXAS ptxas HINTS /usr/local/cuda/bin)
set(GEMS_MACHINE_CODE 90 CACHE STRING
    "The architecture to embed machine code for, such as 90 for sm_90, or OFF")
if(GEMS_MACHINE_CODE AND NOT GEMS_MACHINE_CODE MATCHES "^[0-9]+$")
  message(FATAL_ERROR
    "GEMS_MACHINE_CODE must be a number such as 90, or OFF, not ${GEMS_MACHINE_CODE}")
endif()
# What ptxas made of each text. A rebuild assembles only the kernels that changed.
set(GEMS_PTXAS_CACHE ${PROJECT_BINARY_DIR}/assembled)
file(MAKE_DIRECTORY ${GEMS_PTXAS_CACHE})

# Embeds it in LIBRARY, whose only modules so far are the built-in ones.
function(gems_embed_machine_code library)
  get_target_property(modules ${library} SOURCES)
  list(FILTER modules INCLUDE REGEX "\\.o$|/builtin_cuda\\.c$")
  add_library(gems_assembler STATIC EXCLUDE_FROM_ALL
    assemble/Assembler.cpp cuda/Images.cpp ${modules})
  target_include_directories(gems_assembler PUBLIC . include)
  target_link_libraries(gems_assembler PUBLIC zstd::libzstd_static Threads::Threads)
  add_dependencies(gems_assembler gems-modules-cuda)
  add_executable(gems-assemble EXCLUDE_FROM_ALL assemble/main.cpp)
  target_link_libraries(gems-assemble PRIVATE gems_assembler)

  target_sources(${library} PRIVATE cuda/EmbeddedCode.c)
  set(name sm_${GEMS_MACHINE_CODE}.code)
  if(GEMS_MACHINE_CODE AND EXISTS "${GEMS_PREBUILT_MODULES}/${name}")
    set(code ${GEMS_PREBUILT_MODULES}/${name})
  elseif(GEMS_MACHINE_CODE AND GEMS_PTXAS AND NOT GEMS_PREBUILT_MODULES)
    set(code ${PROJECT_BINARY_DIR}/modules/${name})
    add_custom_command(
      OUTPUT ${code}
      COMMAND gems-assemble ${GEMS_PTXAS} ${GEMS_MACHINE_CODE} ${GEMS_PTXAS_CACHE} ${code}
      DEPENDS gems-assemble ${GEMS_PTXAS}
      VERBATIM)
  else()
    message(STATUS "libgems will hold PTX alone, for the driver to compile")
    return()
  endif()
  set_target_properties(${library} PROPERTIES
    GEMS_MACHINE_CODE ${GEMS_MACHINE_CODE} GEMS_CODE_FILE ${code})
  set_source_files_properties(cuda/EmbeddedCode.c PROPERTIES
    COMPILE_DEFINITIONS GEMS_MACHINE_CODE="${code}" OBJECT_DEPENDS ${code})
endfunction()
