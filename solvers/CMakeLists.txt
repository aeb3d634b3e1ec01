find_package(OpenMP REQUIRED COMPONENTS CXX)
set(BLA_VENDOR Generic)  # The system chooses the implementation at run time, as it does for MUMPS.
find_package(LAPACK REQUIRED)

add_library(warmsolve_solvers STATIC
  device.cpp input.cpp device/budget.cpp
  device/cpu/half.cpp device/cpu/intervals.cpp device/cpu/loop.cpp device/cpu/runtime.cpp device/cpu/sort.cpp
  device/cpu/transfers.cpp
  dense/cpu/routines.cpp solve/verdict.cpp ranks/communicator.cpp ranks/distribution.cpp
  choice/ageing.cpp choice/candidates.cpp choice/chooser.cpp choice/estimates.cpp choice/trial.cpp)
target_link_libraries(warmsolve_solvers PRIVATE warmsolve_direct LAPACK::LAPACK OpenMP::OpenMP_CXX)
target_compile_options(warmsolve_solvers PRIVATE $<$<COMPILE_LANG_AND_ID:CXX,GNU>:-Wno-subobject-linkage>)

set(devices cpp)
if(WARMSOLVE_HAS_CUDA)
  list(APPEND devices cu)
  target_sources(warmsolve_solvers PRIVATE
    device/cuda/exported.cu device/cuda/hardware.cu device/cuda/intervals.cu device/cuda/loop.cu device/cuda/queue.cu
    device/cuda/sort.cu device/cuda/transfers.cu
    dense/cuda/libraries.cu dense/cuda/routines.cu)
  set_source_files_properties(dense/cuda/libraries.cu PROPERTIES COMPILE_DEFINITIONS
    "WARMSOLVE_CUDA_FOLDER=\"${CUDAToolkit_LIBRARY_DIR}\"")
  target_compile_definitions(warmsolve_solvers PRIVATE WARMSOLVE_HAS_CUDA)
  # The static runtime loads the driver when it is first used, so one binary runs with or without a GPU.
  target_link_libraries(warmsolve_solvers PRIVATE CUDA::cudart_static ${CMAKE_DL_LIBS})
endif()

# Algorithms are written once, and compiled for each device and each of the given scalar types: see
# device/{target,scalar,work}.hpp. The CPU's float64 compiles each source by itself. The rest take
# a group at a time, because reading the headers costs nvcc more than most sources do.
set(macros_float32 "#define WS_SINGLE\n")
set(macros_complex128 "#define WS_COMPLEX\n")
set(macros_complex64 "#define WS_COMPLEX\n#define WS_SINGLE\n")
function(compile_algorithms group types)
  target_sources(warmsolve_solvers PRIVATE ${ARGN})
  list(TRANSFORM ARGN REPLACE ".+" "#include \"solvers/\\0\"\n" OUTPUT_VARIABLE includes)
  list(JOIN includes "" includes)
  foreach(ending ${devices})
    foreach(type ${types})
      if(NOT "${type}.${ending}" STREQUAL "float64.cpp")
        set(unit ${CMAKE_CURRENT_BINARY_DIR}/units/${group}_${type}.${ending})
        file(CONFIGURE OUTPUT ${unit} CONTENT "${macros_${type}}${includes}")
        target_sources(warmsolve_solvers PRIVATE ${unit})
      endif()
    endforeach()
  endforeach()
endfunction()

set(fields float64 complex128)
set(types float64 complex128 float32 complex64)

compile_algorithms(lockstep float64 device/lockstep.cpp device/event_logger.cpp)
compile_algorithms(device float64 device/host_pages.cpp device/probe.cpp system/backend.cpp)
compile_algorithms(ranks float64 ranks/collective.cpp ranks/exchange.cpp ranks/halo.cpp ranks/part.cpp)
compile_algorithms(border "${fields}" matrix/stored_product.cpp ranks/border.cpp ranks/spread_matrix.cpp)
compile_algorithms(matrix "${fields}"
  guess/history.cpp
  matrix/analysis.cpp
  matrix/assembly.cpp
  matrix/combine.cpp
  matrix/connected_parts.cpp
  matrix/matrices.cpp
  matrix/nullspace_constant.cpp
  matrix/nullspace_given.cpp
  matrix/packed.cpp
  matrix/rearrange.cpp
  matrix/slicing.cpp
  matrix/sparse_product.cpp
  matrix/spectrum.cpp
  matrix/stencils.cpp)
compile_algorithms(tiles float64 matrix/tile_product.cpp)
compile_algorithms(precond "${fields}"
  direct/factorization.cpp
  precond/block_jacobi.cpp
  precond/block_size.cpp
  precond/chebyshev.cpp
  precond/hints.cpp
  precond/incomplete.cpp
  precond/pointwise.cpp
  precond/preconditioner.cpp
  precond/sor.cpp
  precond/triangular/levels.cpp
  precond/triangular/splitting.cpp
  precond/triangular/triangle.cpp)
compile_algorithms(amg "${fields}"
  precond/amg/aggregation.cpp
  precond/amg/amg.cpp
  precond/amg/coarsening.cpp
  precond/amg/coarsest.cpp
  precond/amg/cycle.cpp
  precond/amg/hierarchy.cpp
  precond/amg/modes.cpp
  precond/amg/prolongator.cpp
  precond/amg/strength.cpp)
compile_algorithms(nonsymmetric_amg "${fields}"
  precond/amg/balance.cpp
  precond/amg/hermitian_part.cpp
  precond/amg/links.cpp
  precond/amg/nonsymmetric.cpp)
compile_algorithms(krylov "${types}"
  krylov/bicgstab.cpp
  krylov/cg.cpp
  krylov/direct.cpp
  krylov/gmres.cpp
  krylov/minres.cpp
  krylov/ported.cpp
  solve/residual.cpp)
compile_algorithms(system "${types}"
  guess/guesses.cpp
  plan/plan.cpp
  plan/renewal.cpp
  plan/store.cpp
  solve/column_solver.cpp
  solve/oriented_solver.cpp
  solve/solver.cpp
  system/base.cpp
  system/panels.cpp
  system/sparse.cpp)
compile_algorithms(dense "${types}"
  dense/direct.cpp
  dense/factors.cpp
  dense/lines.cpp
  dense/matrix.cpp
  dense/operator.cpp
  dense/refinement.cpp
  dense/storage.cpp
  dense/system.cpp
  dense/triangle.cpp)
