add_executable(gems-compile main.cpp)
target_link_libraries(gems-compile PRIVATE gems_lowering)
target_compile_definitions(gems-compile PRIVATE GEMS_VERSION="${PROJECT_VERSION}")
