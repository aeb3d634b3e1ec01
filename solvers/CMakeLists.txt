find_package(OpenMP REQUIRED COMPONENTS CXX)

# Written once, and compiled for each device: see device/target.hpp.
set(algorithms
  krylov/cg.cpp
  krylov/column_solver.cpp
  krylov/plan.cpp
  matrix/algebra.cpp
  matrix/analysis.cpp
  matrix/assembly.cpp
  matrix/nullspace_constant.cpp
  matrix/nullspace_given.cpp
  matrix/packed.cpp
  precond/amg/aggregation.cpp
  precond/amg/amg.cpp
  precond/amg/coarsest.cpp
  precond/amg/cycle.cpp
  precond/amg/hierarchy.cpp
  precond/amg/modes.cpp
  precond/amg/prolongator.cpp
  precond/amg/spectrum.cpp
  precond/amg/strength.cpp
  precond/hints.cpp
  precond/pointwise.cpp
  resident_device.cpp
  resident_system.cpp)

add_library(warmsolve_solvers STATIC
  device.cpp input.cpp device/budget.cpp device/cpu/half.cpp device/cpu/runtime.cpp device/cpu/sort.cpp
  ${algorithms})
target_link_libraries(warmsolve_solvers PRIVATE OpenMP::OpenMP_CXX)

if(WARMSOLVE_HAS_CUDA)
  foreach(source ${algorithms})
    set(wrapper ${CMAKE_CURRENT_BINARY_DIR}/cuda/${source}.cu)
    file(CONFIGURE OUTPUT ${wrapper} CONTENT "#include \"solvers/${source}\"\n")
    target_sources(warmsolve_solvers PRIVATE ${wrapper})
  endforeach()
  target_sources(warmsolve_solvers PRIVATE
    device/cuda/hardware.cu device/cuda/loop.cu device/cuda/queue.cu device/cuda/sort.cu)
  target_compile_definitions(warmsolve_solvers PRIVATE WARMSOLVE_HAS_CUDA)
  # The static runtime loads the driver when it is first used, so one binary runs with or without a GPU.
  target_link_libraries(warmsolve_solvers PRIVATE CUDA::cudart_static)
endif()
