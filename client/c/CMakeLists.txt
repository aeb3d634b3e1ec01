include(GNUInstallDirs)

add_library(warmsolve_c SHARED client.cpp session.cpp)
add_library(warmsolve::c ALIAS warmsolve_c)
target_link_libraries(warmsolve_c PRIVATE warmsolve_client)
target_compile_definitions(warmsolve_c PRIVATE WARMSOLVE_VERSION="${PROJECT_VERSION}")
target_include_directories(warmsolve_c INTERFACE $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}>
                                                 $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
# nodelete: gRPC's threads and protobuf's registry outlast a dlclose(), such as PetscFinalize() makes.
target_link_options(warmsolve_c PRIVATE
  LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map LINKER:-z,nodelete LINKER:--as-needed)
set_target_properties(warmsolve_c PROPERTIES
  OUTPUT_NAME warmsolve EXPORT_NAME c VERSION ${PROJECT_VERSION} SOVERSION 0 INSTALL_RPATH $ORIGIN
  BUILD_WITH_INSTALL_RPATH ON LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib
  LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)

file(RELATIVE_PATH prefix_from_pc /${CMAKE_INSTALL_LIBDIR}/pkgconfig /)
string(REGEX REPLACE "/$" "" prefix_from_pc ${prefix_from_pc})
configure_file(warmsolve.pc.in warmsolve.pc @ONLY)

install(TARGETS warmsolve_c EXPORT warmsolve LIBRARY COMPONENT client NAMELINK_COMPONENT development)
install(FILES warmsolve.h TYPE INCLUDE COMPONENT development)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/warmsolve.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig
        COMPONENT development)

# A compiled module suits only the compiler that made it, so users get the source, as one file.
set(fortran_text "")
foreach(part binding matrices settings sessions warmsolve)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS fortran/${part}.f90)
  file(READ fortran/${part}.f90 part_text)
  string(APPEND fortran_text "${part_text}")
endforeach()
file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/fortran/warmsolve.f90 CONTENT "@fortran_text@" @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/fortran/warmsolve.f90 DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/warmsolve
        COMPONENT development)

# Users build the PETSc plug-in against their own PETSc.
install(DIRECTORY ../petsc DESTINATION ${CMAKE_INSTALL_DATADIR}/warmsolve COMPONENT development PATTERN .* EXCLUDE)
