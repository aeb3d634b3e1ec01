# What the benchmarks need beyond warmsolve and warmsolved.
add_custom_target(bench_programs)

if(WARMSOLVE_HAS_CUDA)
  add_executable(cusparse_krylov peers/cusparse_krylov/main.cu)
  target_link_libraries(cusparse_krylov PRIVATE CUDA::cusparse CUDA::cublas)
  add_executable(multi_dot_bench multi_dot_bench.cu)
  target_link_libraries(multi_dot_bench PRIVATE warmsolve_solvers CUDA::cublas)
  add_dependencies(bench_programs cusparse_krylov multi_dot_bench)
endif()
