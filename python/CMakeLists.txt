# The binding, and what a wheel holds beside the Python source. This folder also
# builds alone, against an installed runtime.
cmake_minimum_required(VERSION 3.25)
project(gems-python LANGUAGES CXX)

if(PROJECT_IS_TOP_LEVEL)
  find_package(gems 0.1 REQUIRED CONFIG)
  get_target_property(runtime gems::runtime LOCATION)
  cmake_path(REPLACE_FILENAME runtime libgems-emulator-${gems_VERSION}.so
             OUTPUT_VARIABLE emulator)
  install(FILES ${runtime} ${emulator} DESTINATION gems COMPONENT python)
else()
  install(TARGETS gems gems-emulator LIBRARY DESTINATION gems COMPONENT python)
endif()

find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
find_package(nanobind REQUIRED CONFIG)

nanobind_add_module(gems-python NOMINSIZE NB_SUPPRESS_WARNINGS Binding.cpp)
target_link_libraries(gems-python PRIVATE gems::runtime)
set_target_properties(gems-python PROPERTIES
  OUTPUT_NAME _core
  INSTALL_RPATH $ORIGIN)
install(TARGETS gems-python LIBRARY DESTINATION gems COMPONENT python)
