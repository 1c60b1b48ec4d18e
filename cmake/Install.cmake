# What `cmake --install` and CPack ship. The component `runtime` needs no LLVM;
# `compiler` needs its shared libraries.
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/gems)
set(staged ${PROJECT_BINARY_DIR}/package)
set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME runtime)

install(TARGETS gems EXPORT gems INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(TARGETS gems-emulator LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR})
install(DIRECTORY runtime/include/gems TYPE INCLUDE)
install(FILES NOTICES.md TYPE DOC)

file(RELATIVE_PATH bin_to_lib
     ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
set_target_properties(gems-run PROPERTIES INSTALL_RPATH $ORIGIN/${bin_to_lib})
install(TARGETS gems-run)

# The runtime has no dependency to find, so the exported targets are the whole
# package file. The API only grows, so any later version will do.
install(EXPORT gems NAMESPACE gems:: FILE gemsConfig.cmake
        DESTINATION ${package_dir})
write_basic_package_version_file(${staged}/gemsConfigVersion.cmake
                                 COMPATIBILITY AnyNewerVersion)
install(FILES ${staged}/gemsConfigVersion.cmake DESTINATION ${package_dir})

# Relative to the file itself, so that the installation can be moved.
file(RELATIVE_PATH pkgconfig_to_include
     ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(${CMAKE_CURRENT_LIST_DIR}/gems.pc.in ${staged}/gems.pc @ONLY)
install(FILES ${staged}/gems.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

set(CPACK_COMPONENTS_ALL runtime)
if(TARGET gems-compile)
  set_target_properties(gems-compile gems-opt PROPERTIES
    INSTALL_RPATH_USE_LINK_PATH ON)
  install(TARGETS gems-compile gems-opt COMPONENT compiler)
  list(APPEND CPACK_COMPONENTS_ALL compiler)
endif()

set(CPACK_GENERATOR TGZ)
set(CPACK_ARCHIVE_COMPONENT_INSTALL ON)
set(CPACK_PACKAGE_FILE_NAME gems-${PROJECT_VERSION}-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_STRIP_FILES ON)
include(CPack)
