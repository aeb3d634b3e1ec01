add_library(warmsolve_problems STATIC problems/cavity.cpp problems/diffusion.cpp problems/elasticity.cpp)
target_link_libraries(warmsolve_problems PUBLIC warmsolve_io)
