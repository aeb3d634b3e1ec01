add_library(warmsolve_test_support STATIC daemon.cpp process.cpp)
target_link_libraries(warmsolve_test_support PUBLIC GTest::gtest PRIVATE warmsolve_solvers)
