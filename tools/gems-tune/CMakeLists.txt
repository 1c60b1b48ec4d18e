find_package(Python3 3.11 QUIET COMPONENTS Interpreter)
if(NOT Python3_FOUND)
  message(STATUS "No Python 3.11: gems-tune will not be built")
  return()
endif()

# One file, which can be copied to the machine that has the GPU.
set(program ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/gems-tune)
set(sources __main__.py bench.py cases.py compiler.py contests.py draw.py
            folder.py measure.py moves.py rebound.py retune.py searches.py table.py)
list(TRANSFORM sources PREPEND ${CMAKE_CURRENT_SOURCE_DIR}/)
add_custom_command(
  OUTPUT ${program}
  COMMAND ${CMAKE_COMMAND} -E rm -rf staged
  COMMAND ${CMAKE_COMMAND} -E make_directory staged ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}
  COMMAND ${CMAKE_COMMAND} -E copy ${sources} staged
  COMMAND Python3::Interpreter -m zipapp staged -o ${program} -p "/usr/bin/env python3"
  DEPENDS ${sources}
  VERBATIM)
add_custom_target(gems-tune-program ALL DEPENDS ${program})
