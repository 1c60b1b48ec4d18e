add_subdirectory(runtime)
add_subdirectory(numerics)
add_subdirectory(tools)
