// Times cuBLAS or cuSOLVER in process on one of dense_bench's tasks, with the vectors on the GPU, and prints
// the medians as a JSON object.

#include <cublas_v2.h>
#include <cusolverDn.h>
#include <thrust/device_vector.h>
#include <thrust/tabulate.h>

#include <algorithm>
#include <chrono>
#include <functional>
#include <iostream>

#include "bench/dense/model.hpp"

namespace warmsolve::bench {
namespace {

/// For the statuses of all three libraries.
void check(int status, const char* call) {
  if (status != 0) throw std::runtime_error(std::string(call) + " returned " + std::to_string(status));
}

template <class T>
T* start_of(thrust::device_vector<T>& array) {
  return thrust::raw_pointer_cast(array.data());
}

template <class T>
struct Arrays {
  explicit Arrays(const DenseTask& task)
      : a(task.rows * task.columns), in(task.inputs() * task.vectors), out(task.outputs() * task.vectors) {
    thrust::tabulate(a.begin(), a.end(), Entry{task.work == "cholesky", task.rows});
    thrust::tabulate(in.begin(), in.end(), Given{});
  }

  struct Entry {
    bool definite;
    std::int64_t rows;
    __host__ __device__ T operator()(std::int64_t k) const {
      return static_cast<T>(entry(definite, rows, k % rows, k / rows));
    }
  };
  struct Given {
    __host__ __device__ T operator()(std::int64_t k) const { return static_cast<T>(given(k)); }
  };

  thrust::device_vector<T> a;
  thrust::device_vector<T> in;
  thrust::device_vector<T> out;
};

/// `reset` comes before each call, and is not timed. Nor is the first call.
void print_times(int repeat, const std::function<void()>& reset, const std::function<void()>& call) {
  cudaEvent_t start = nullptr;
  cudaEvent_t end = nullptr;
  check(cudaEventCreate(&start), "cudaEventCreate");
  check(cudaEventCreate(&end), "cudaEventCreate");
  std::vector<double> wall;
  std::vector<double> device;
  for (int k = -1; k < repeat; ++k) {
    reset();
    check(cudaDeviceSynchronize(), "cudaDeviceSynchronize");
    const auto began = std::chrono::steady_clock::now();
    check(cudaEventRecord(start), "cudaEventRecord");
    call();
    check(cudaEventRecord(end), "cudaEventRecord");
    check(cudaEventSynchronize(end), "cudaEventSynchronize");
    if (k < 0) continue;
    wall.push_back(
        std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - began).count());
    float ms = 0;
    check(cudaEventElapsedTime(&ms, start, end), "cudaEventElapsedTime");
    device.push_back(ms);
  }
  std::ranges::sort(wall);
  std::ranges::sort(device);
  std::cout << R"({"peer_ms": )" << wall.at((repeat - 1) / 2) << R"(, "peer_device_ms": )"
            << device.at((repeat - 1) / 2) << "}\n";
}

template <class T, class Gemv, class Gemm>
void time_product(const DenseTask& task, Gemv gemv, Gemm gemm) {
  Arrays<T> arrays(task);
  cublasHandle_t blas = nullptr;
  check(cublasCreate(&blas), "cublasCreate");
  const cublasOperation_t operation = task.transposed() ? CUBLAS_OP_T : CUBLAS_OP_N;
  const T one = 1;
  const T zero = 0;
  const T* a = start_of(arrays.a);
  const T* x = start_of(arrays.in);
  T* y = start_of(arrays.out);
  print_times(
      task.repeat, [] {},
      [&] {
        check(task.vectors == 1
                  ? gemv(blas, operation, task.rows, task.columns, &one, a, task.rows, x, 1, &zero, y, 1)
                  : gemm(blas, operation, CUBLAS_OP_N, task.outputs(), task.vectors, task.inputs(), &one, a,
                         task.rows, x, task.inputs(), &zero, y, task.outputs()),
              "the product");
      });
}

void time_solve(const DenseTask& task) {
  constexpr cublasFillMode_t kLower = CUBLAS_FILL_MODE_LOWER;
  Arrays<double> arrays(task);
  const bool lu = task.work == "lu";
  const auto n = static_cast<int>(task.rows);
  double* a = start_of(arrays.a);
  double* x = start_of(arrays.out);
  cusolverDnHandle_t solver = nullptr;
  check(cusolverDnCreate(&solver), "cusolverDnCreate");
  int words = 0;
  check(lu ? cusolverDnDgetrf_bufferSize(solver, n, n, a, n, &words)
           : cusolverDnDpotrf_bufferSize(solver, kLower, n, a, n, &words),
        "sizing the work space");
  thrust::device_vector<double> work(words + 1);
  thrust::device_vector<int> pivots(n);
  thrust::device_vector<int> info(1);
  check(lu ? cusolverDnDgetrf(solver, n, n, a, n, start_of(work), start_of(pivots), start_of(info))
           : cusolverDnDpotrf(solver, kLower, n, a, n, start_of(work), words, start_of(info)),
        "the factorisation");
  check(info[0], "the factorisation's info");
  print_times(
      task.repeat, [&] { arrays.out = arrays.in; },
      [&] {
        check(lu ? cusolverDnDgetrs(solver, CUBLAS_OP_N, n, task.vectors, a, n, start_of(pivots), x, n,
                                    start_of(info))
                 : cusolverDnDpotrs(solver, kLower, n, task.vectors, a, n, x, n, start_of(info)),
              "the solve");
      });
}

}  // namespace
}  // namespace warmsolve::bench

int main(int argc, char** argv) {
  namespace bench = warmsolve::bench;
  try {
    if (argc != 6) throw std::runtime_error("usage: dense_peer WORK ROWS COLUMNS VECTORS REPEAT");
    const bench::DenseTask task({argv + 1, argv + argc});
    if (task.solves()) {
      bench::time_solve(task);
    } else if (task.single()) {
      bench::time_product<float>(task, cublasSgemv, cublasSgemm);
    } else {
      bench::time_product<double>(task, cublasDgemv, cublasDgemm);
    }
    return 0;
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
