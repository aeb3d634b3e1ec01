find_package(OpenMP REQUIRED COMPONENTS CXX)

warmsolve_test(solvers_test
  SOURCES ageing_test.cpp amg_nonsymmetric_test.cpp amg_test.cpp assembly_test.cpp auto_test.cpp block_test.cpp
          cg_test.cpp chooser_test.cpp dense_inverses_test.cpp dense_solve_test.cpp direct_test.cpp
          events_test.cpp fixture.cpp inconsistent_test.cpp
          guess_test.cpp krylov_test.cpp matrices.cpp methods_test.cpp multiply_test.cpp nullspace_test.cpp packing_test.cpp
          orientation_test.cpp partitioned_test.cpp threaded.cpp petsc_values_test.cpp property_test.cpp reference.cpp refresh_test.cpp
          second_matrix_test.cpp stopping_test.cpp suitability_test.cpp system_test.cpp table.cpp textbook_test.cpp
          tile_test.cpp trial_test.cpp typed.cpp update_test.cpp
  LIBRARIES warmsolve_problems warmsolve_solvers OpenMP::OpenMP_CXX)
if(WARMSOLVE_HAS_CUDA)
  target_sources(solvers_test PRIVATE recording_test.cpp)
  target_link_libraries(solvers_test PRIVATE CUDA::cudart_static)
endif()
