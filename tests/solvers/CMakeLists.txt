warmsolve_test(solvers_test
  SOURCES amg_test.cpp assembly_test.cpp cg_test.cpp fixture.cpp matrices.cpp nullspace_test.cpp
          stopping_test.cpp system_test.cpp
  LIBRARIES warmsolve_solvers)
