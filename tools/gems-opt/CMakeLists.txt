add_executable(gems-opt main.cpp)
target_link_libraries(gems-opt PRIVATE gems_lowering)
