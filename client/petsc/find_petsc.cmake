# Defines the target warmsolve_petsc_package, if there is a PETSc of 3.18 or newer: that of $PETSC_DIR and
# $PETSC_ARCH, or else the one that pkg-config knows.
find_package(PkgConfig REQUIRED)
set(usual_pkg_config_path "$ENV{PKG_CONFIG_PATH}")
if(DEFINED ENV{PETSC_DIR})
  set(ENV{PKG_CONFIG_PATH}
      "$ENV{PETSC_DIR}/$ENV{PETSC_ARCH}/lib/pkgconfig:$ENV{PETSC_DIR}/lib/pkgconfig:$ENV{PKG_CONFIG_PATH}")
endif()
pkg_check_modules(PETSc QUIET IMPORTED_TARGET GLOBAL PETSc>=3.18)
if(PETSc_FOUND)
  pkg_get_variable(petsc_compiler PETSc ccompiler)
endif()
set(ENV{PKG_CONFIG_PATH} "${usual_pkg_config_path}") # Other libraries must not come from PETSc's prefix.
if(NOT PETSc_FOUND)
  return()
endif()

# PETSc's flags leave MPI to the compiler wrapper that it was built with, if it was.
set(petsc_mpi "")
if(petsc_compiler MATCHES "mpi[^/]*$")
  find_program(MPI_C_COMPILER ${petsc_compiler} HINTS ${PETSc_PREFIX}/bin)
  find_package(MPI QUIET COMPONENTS C GLOBAL)
  if(NOT MPI_C_FOUND)
    message(STATUS "PETSc was found, but not its MPI (${petsc_compiler})")
    return()
  endif()
  set(petsc_mpi MPI::MPI_C)
endif()

message(STATUS "PETSc ${PETSc_VERSION} in ${PETSc_PREFIX}")
add_library(warmsolve_petsc_package INTERFACE)
target_link_libraries(warmsolve_petsc_package INTERFACE PkgConfig::PETSc ${petsc_mpi} m)
