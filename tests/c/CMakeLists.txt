find_package(Threads REQUIRED)
add_executable(c_cases cases.c fixture.c)
target_link_libraries(c_cases PRIVATE warmsolve::c Threads::Threads m)
set_target_properties(c_cases PROPERTIES C_STANDARD 99 C_EXTENSIONS OFF)
target_compile_options(c_cases PRIVATE -pedantic)

warmsolve_test(c_test SOURCES c_test.cpp LIBRARIES warmsolve_test_support)
add_dependencies(c_test c_cases warmsolve warmsolved)

include(CheckLanguage)
if(NOT CMAKE_Fortran_COMPILER)
  unset(CMAKE_Fortran_COMPILER CACHE) # One may have been installed since.
  check_language(Fortran)
endif()
if(CMAKE_Fortran_COMPILER)
  enable_language(Fortran)
  add_executable(fortran_cases ${PROJECT_BINARY_DIR}/fortran/warmsolve.f90 cases.f90)
  target_link_libraries(fortran_cases PRIVATE warmsolve::c)
  target_compile_options(fortran_cases PRIVATE
    "$<$<Fortran_COMPILER_ID:GNU>:-std=f2018;-Wall;-Wextra;-O1;$<$<BOOL:${WARMSOLVE_WERROR}>:-Werror>>")
  add_dependencies(c_test fortran_cases)
endif()
