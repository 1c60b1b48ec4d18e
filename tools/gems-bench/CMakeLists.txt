find_package(CLI11 REQUIRED)

set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS Instruments.ptx)
file(READ Instruments.ptx instruments)
file(CONFIGURE OUTPUT Instruments.inc CONTENT "R\"ptx(@instruments@)ptx\"\n" @ONLY)

add_executable(gems-bench
  CallCase.cpp
  Csv.cpp
  CumprodCase.cpp
  Meter.cpp
  RecurrenceCase.cpp
  SvdCase.cpp
  gems-bench.cpp)
target_include_directories(gems-bench PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(gems-bench PRIVATE gems-support CLI11::CLI11 ${CMAKE_DL_LIBS})

find_package(CUDAToolkit 12 QUIET)
if(CUDAToolkit_FOUND AND TARGET CUDA::cusolver)
  add_subdirectory(peers)
  add_dependencies(gems-bench gems-bench-peers)
  target_compile_definitions(gems-bench PRIVATE
    GEMS_PEERS_LIBRARY="$<TARGET_FILE_NAME:gems-bench-peers>")
else()
  message(STATUS "No CUDA toolkit: gems-bench will time no peers")
endif()

add_executable(gems-host-time gems-host-time.cpp)
target_link_libraries(gems-host-time PRIVATE gems-support CLI11::CLI11)
