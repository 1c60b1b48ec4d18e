add_executable(gems-compile main.cpp)
target_link_libraries(gems-compile PRIVATE gems_lowering)
