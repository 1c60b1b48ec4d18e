add_executable(gems-compile main.cpp)
target_link_libraries(gems-compile PRIVATE gems_lowering)
target_compile_definitions(gems-compile PRIVATE GEMS_VERSION="${PROJECT_VERSION}")

# A package of its own, as the runtime's is installed without the compiler.
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)
set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/gems-compiler)
set(config ${CMAKE_CURRENT_BINARY_DIR}/gems-compilerConfig)
configure_package_config_file(
  ${PROJECT_SOURCE_DIR}/cmake/gems-compilerConfig.cmake.in ${config}.cmake
  INSTALL_DESTINATION ${package_dir} PATH_VARS CMAKE_INSTALL_BINDIR)
write_basic_package_version_file(${config}Version.cmake
                                 COMPATIBILITY AnyNewerVersion)
install(FILES ${config}.cmake ${config}Version.cmake
              ${PROJECT_SOURCE_DIR}/cmake/LinkModule.cmake
        DESTINATION ${package_dir} COMPONENT compiler)
