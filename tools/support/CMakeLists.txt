# Host code that the tools and the tests share: arrays, inputs and references.
find_package(Threads REQUIRED)
add_library(gems-support STATIC
  Array.cpp
  CumprodCheck.cpp
  Device.cpp
  Driver.cpp
  Element.cpp
  ExactValues.cpp
  Inputs.cpp
  OutputFile.cpp
  Parallel.cpp
  Recurrence.cpp
  SvdCheck.cpp)
target_include_directories(gems-support PUBLIC ${PROJECT_SOURCE_DIR}/tools)
# The references keep their values in range, so a complex product need not be a
# library call that looks for infinities.
target_compile_options(gems-support PRIVATE -fcx-limited-range)
target_link_libraries(gems-support
  PUBLIC gems::runtime
  PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
