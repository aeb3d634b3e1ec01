// The baseline for the fixed methods: what a careful user writes over cuSPARSE and cuBLAS, in their own
// process, with the vectors on the GPU.
//
//   cusparse_krylov FOLDER cg|bicgstab|gmres none|jacobi|sor|icc|ilu RTOL MAX_ITERATIONS SOLUTION
//
// FOLDER holds raw CSR arrays: offsets and columns (int32), values and rhs (float64). x is written raw to
// SOLUTION, and the figures to standard output as one JSON object.

#include <thrust/copy.h>

#include <algorithm>
#include <chrono>
#include <filesystem>
#include <fstream>
#include <iostream>

#include "bench/peers/cusparse_krylov/methods.cuh"

namespace baseline {
namespace {

namespace fs = std::filesystem;

constexpr int kTrialIterations = 30;
constexpr std::size_t kRepeats = 3;
constexpr double kRepeatBudgetMs = 300;

template <class T>
std::vector<T> read_array(const fs::path& path) {
  std::vector<T> host(fs::file_size(path) / sizeof(T));
  if (!std::ifstream(path, std::ios::binary)
           .read(reinterpret_cast<char*>(host.data()), host.size() * sizeof(T))) {
    throw std::runtime_error("cannot read " + path.string());
  }
  return host;
}

void write_array(const fs::path& path, const Vector& vector) {
  std::vector<double> host(vector.size());
  thrust::copy(vector.begin(), vector.end(), host.begin());
  std::ofstream file(path, std::ios::binary);
  if (!file.write(reinterpret_cast<const char*>(host.data()), host.size() * sizeof(double)).flush()) {
    throw std::runtime_error("cannot write " + path.string());
  }
}

struct Timing {
  double ms = 0;
  int iterations = 0;
};

/// The median of three solves, or of fewer if they are slow. A short one before them loads the kernels.
Timing time_solves(Method& method, double rtol, int max_iterations) {
  method.solve(rtol, 2);
  std::vector<Timing> runs;
  for (double spent = 0; runs.size() < kRepeats && spent < kRepeatBudgetMs; spent += runs.back().ms) {
    const auto start = std::chrono::steady_clock::now();
    const int iterations = method.solve(rtol, max_iterations);
    const std::chrono::duration<double, std::milli> time = std::chrono::steady_clock::now() - start;
    runs.push_back({time.count(), iterations});
  }
  std::sort(runs.begin(), runs.end(), [](const Timing& a, const Timing& b) { return a.ms < b.ms; });
  return runs[(runs.size() - 1) / 2];
}

void run(const fs::path& folder, const std::string& method, const std::string& preconditioner_name,
         double rtol, int max_iterations, const fs::path& solution) {
  const HostCsr a{read_array<int>(folder / "offsets"), read_array<int>(folder / "columns"),
                  read_array<double>(folder / "values")};
  Vector b = read_array<double>(folder / "rhs");
  Preconditioner preconditioner(a, preconditioner_name);
  const auto make = [&](cusparseSpMVAlg_t algorithm) -> std::unique_ptr<Method> {
    if (method == "cg") return std::make_unique<Cg>(a, algorithm, preconditioner, b);
    if (method == "bicgstab") return std::make_unique<Bicgstab>(a, algorithm, preconditioner, b);
    if (method == "gmres") return std::make_unique<Gmres>(a, algorithm, preconditioner, b);
    throw std::runtime_error("unknown method " + method);
  };
  const auto first = make(CUSPARSE_SPMV_CSR_ALG1);
  const auto second = make(CUSPARSE_SPMV_CSR_ALG2);
  const bool first_wins =
      time_solves(*first, rtol, kTrialIterations).ms <= time_solves(*second, rtol, kTrialIterations).ms;
  Method& best = first_wins ? *first : *second;
  const Timing timing = time_solves(best, rtol, max_iterations);
  write_array(solution, best.solution());

  int cache_bytes = 0;
  check(cudaDeviceGetAttribute(&cache_bytes, cudaDevAttrL2CacheSize, 0));
  std::cout << R"({"algorithm": ")" << (first_wins ? "CSR_ALG1" : "CSR_ALG2") << R"(", "iterations": )"
            << timing.iterations << R"(, "solve_ms": )" << timing.ms << R"(, "cache_bytes": )" << cache_bytes
            << "}\n";
}

}  // namespace
}  // namespace baseline

int main(int argc, char** argv) {
  if (argc != 7) {
    std::cerr << "usage: cusparse_krylov FOLDER cg|bicgstab|gmres none|jacobi|sor|icc|ilu RTOL "
                 "MAX_ITERATIONS SOLUTION\n";
    return 2;
  }
  try {
    baseline::run(argv[1], argv[2], argv[3], std::stod(argv[4]), std::stoi(argv[5]), argv[6]);
  } catch (const std::exception& error) {
    std::cerr << "cusparse_krylov: " << error.what() << '\n';
    return 1;
  }
}
