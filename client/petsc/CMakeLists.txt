# Part of warmsolve's build, or a project of its own on the installed C library.
cmake_minimum_required(VERSION 3.25)
if(CMAKE_SOURCE_DIR STREQUAL CMAKE_CURRENT_SOURCE_DIR)
  project(petscwarmsolve LANGUAGES C)
  if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
  endif()
  include(find_petsc.cmake)
  if(NOT TARGET warmsolve_petsc_package)
    message(FATAL_ERROR "No PETSc of 3.18 or newer was found. Set PETSC_DIR, and PETSC_ARCH if it has one.")
  endif()
  pkg_check_modules(warmsolve REQUIRED IMPORTED_TARGET warmsolve)
  add_library(warmsolve::c ALIAS PkgConfig::warmsolve)
else()
  include(find_petsc.cmake)
  if(NOT TARGET warmsolve_petsc_package)
    message(STATUS "No PETSc of 3.18 or newer: its plug-in is not built")
    return()
  endif()
endif()
include(GNUInstallDirs)

add_library(petscwarmsolve MODULE coordinates.c monitors.c operators.c options.c plugin.c ranks.c solve.c
                                  stand_in.c whole_matrix.c)
target_link_libraries(petscwarmsolve PRIVATE warmsolve::c warmsolve_petsc_package)
set_target_properties(petscwarmsolve PROPERTIES
  C_STANDARD 11 C_VISIBILITY_PRESET hidden LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib
  INSTALL_RPATH $ORIGIN INSTALL_RPATH_USE_LINK_PATH ON BUILD_WITH_INSTALL_RPATH ON)
install(TARGETS petscwarmsolve LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR} COMPONENT petsc)
