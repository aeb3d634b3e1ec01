// The baseline for CG: what a careful user writes over cuSPARSE and cuBLAS, in their own process.
// Vectors and scalars stay on the GPU, and the host waits only to look at the residual now and then.
//
//   cusparse_cg FOLDER none|jacobi RTOL SOLUTION
//
// FOLDER holds raw CSR arrays: offsets and columns (int32), values and rhs (float64). x is written raw to
// SOLUTION, and the figures to standard output as one JSON object.

#include <cublas_v2.h>
#include <cusparse.h>
#include <thrust/copy.h>
#include <thrust/device_vector.h>
#include <thrust/fill.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <memory>
#include <source_location>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

namespace {

namespace fs = std::filesystem;
using Vector = thrust::device_vector<double>;

constexpr int kIterationsPerCheck = 10;
constexpr int kMaxIterations = 10000;
constexpr int kTrialIterations = 100;
constexpr int kThreads = 256;
constexpr double kOne = 1;
constexpr double kZero = 0;

/// The runtime, cuBLAS and cuSPARSE all report success as 0.
void check(int status, std::source_location where = std::source_location::current()) {
  if (status != 0) {
    throw std::runtime_error("CUDA status " + std::to_string(status) + " at line " +
                             std::to_string(where.line()));
  }
}

template <class T>
T* raw(thrust::device_vector<T>& vector) {
  return thrust::raw_pointer_cast(vector.data());
}

template <class T>
thrust::device_vector<T> read_array(const fs::path& path) {
  std::vector<T> host(fs::file_size(path) / sizeof(T));
  if (!std::ifstream(path, std::ios::binary)
           .read(reinterpret_cast<char*>(host.data()), host.size() * sizeof(T))) {
    throw std::runtime_error("cannot read " + path.string());
  }
  return {host.begin(), host.end()};
}

void write_array(const fs::path& path, const Vector& vector) {
  std::vector<double> host(vector.size());
  thrust::copy(vector.begin(), vector.end(), host.begin());
  std::ofstream file(path, std::ios::binary);
  if (!file.write(reinterpret_cast<const char*>(host.data()), host.size() * sizeof(double)).flush()) {
    throw std::runtime_error("cannot write " + path.string());
  }
}

struct System {
  thrust::device_vector<int> offsets, columns;
  Vector values, rhs;
};

struct Scalars {
  double rz, previous_rz, pq, rr, alpha, minus_alpha;
};

// The four steps that cuBLAS lacks, or would take two passes over.

__global__ void invert_diagonal(int n, const int* offsets, const int* columns, const double* values,
                                double* inverse) {
  const int row = blockIdx.x * blockDim.x + threadIdx.x;
  if (row >= n) return;
  for (int k = offsets[row]; k < offsets[row + 1]; ++k) {
    if (columns[k] == row) inverse[row] = 1 / values[k];
  }
}

__global__ void apply_jacobi(int n, const double* inverse, const double* r, double* z) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) z[i] = inverse[i] * r[i];
}

__global__ void find_step(Scalars* s) {
  s->alpha = s->rz / s->pq;
  s->minus_alpha = -s->alpha;
  s->previous_rz = s->rz;
}

__global__ void turn_direction(int n, const Scalars* s, const double* z, double* p) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) p[i] = z[i] + s->rz / s->previous_rz * p[i];
}

template <auto Destroy>
struct Destroyer {
  void operator()(auto* handle) const { Destroy(handle); }
};

/// Calls a library's constructor, which takes the new handle's address first, and owns the result.
template <auto Destroy, class Status, class Object, class... Parameters>
auto create(Status (*construct)(Object**, Parameters...), std::type_identity_t<Parameters>... arguments) {
  Object* handle = nullptr;
  check(construct(&handle, arguments...));
  return std::shared_ptr<Object>(handle, Destroyer<Destroy>{});
}

class Cg {
 public:
  Cg(System& system, bool jacobi, cusparseSpMVAlg_t algorithm)
      : n_(static_cast<int>(system.rhs.size())),
        jacobi_(jacobi),
        algorithm_(algorithm),
        b_(system.rhs),
        matrix_(create<cusparseDestroySpMat>(cusparseCreateCsr, n_, n_, system.values.size(),
                                             raw(system.offsets), raw(system.columns), raw(system.values),
                                             CUSPARSE_INDEX_32I, CUSPARSE_INDEX_32I, CUSPARSE_INDEX_BASE_ZERO,
                                             CUDA_R_64F)) {
    check(cublasSetPointerMode(blas_.get(), CUBLAS_POINTER_MODE_DEVICE));
    std::size_t bytes = 0;
    with_product_arguments(cusparseSpMV_bufferSize, &bytes);
    workspace_.resize(bytes + 1);
    with_product_arguments(cusparseSpMV_preprocess, raw(workspace_));
    invert_diagonal<<<blocks_, kThreads>>>(n_, raw(system.offsets), raw(system.columns), raw(system.values),
                                           raw(inverse_diagonal_));
  }

  /// Solves from a zero guess, and returns the number of iterations that ran. The GPU is idle on return.
  int solve(double rtol, int max_iterations) {
    thrust::fill(x_.begin(), x_.end(), 0.0);
    r_ = b_;
    const double goal = rtol * rtol * squared_residual();
    p_ = precondition();
    int iterations = 0;
    do {
      for (int i = 0; i < kIterationsPerCheck; ++i, ++iterations) iterate();
    } while (squared_residual() > goal && iterations < max_iterations);
    check(cudaGetLastError());
    return iterations;
  }

  [[nodiscard]] const Vector& solution() const { return x_; }

 private:
  /// cuSPARSE's three calls for q = A p differ only in their last argument.
  void with_product_arguments(auto function, auto last) {
    check(function(sparse_.get(), CUSPARSE_OPERATION_NON_TRANSPOSE, &kOne, matrix_.get(), p_view_.get(),
                   &kZero, q_view_.get(), CUDA_R_64F, algorithm_, last));
  }

  void dot(Vector& u, Vector& v, double* result) {
    check(cublasDdot(blas_.get(), n_, raw(u), 1, raw(v), 1, result));
  }

  double squared_residual() {
    dot(r_, r_, &scalars_->rr);
    double rr = 0;
    check(cudaMemcpy(&rr, &scalars_->rr, sizeof rr, cudaMemcpyDeviceToHost));
    return rr;
  }

  /// Returns z = M⁻¹ r, which is r itself without a preconditioner, and leaves r·z in the scalars.
  Vector& precondition() {
    if (jacobi_) apply_jacobi<<<blocks_, kThreads>>>(n_, raw(inverse_diagonal_), raw(r_), raw(z_));
    Vector& z = jacobi_ ? z_ : r_;
    dot(r_, z, &scalars_->rz);
    return z;
  }

  void iterate() {
    with_product_arguments(cusparseSpMV, raw(workspace_));
    dot(p_, q_, &scalars_->pq);
    find_step<<<1, 1>>>(scalars_);
    check(cublasDaxpy(blas_.get(), n_, &scalars_->alpha, raw(p_), 1, raw(x_), 1));
    check(cublasDaxpy(blas_.get(), n_, &scalars_->minus_alpha, raw(q_), 1, raw(r_), 1));
    Vector& z = precondition();
    turn_direction<<<blocks_, kThreads>>>(n_, scalars_, raw(z), raw(p_));
  }

  int n_;
  int blocks_ = (n_ + kThreads - 1) / kThreads;
  bool jacobi_;
  cusparseSpMVAlg_t algorithm_;
  const Vector& b_;
  // Assigning vectors of equal size copies in place, so the views of p and q stay valid.
  Vector x_ = Vector(n_), r_ = Vector(n_), z_ = Vector(n_), p_ = Vector(n_), q_ = Vector(n_);
  Vector inverse_diagonal_ = Vector(n_);
  thrust::device_vector<Scalars> scalar_storage_ = thrust::device_vector<Scalars>(1);
  Scalars* scalars_ = raw(scalar_storage_);
  thrust::device_vector<char> workspace_;
  std::shared_ptr<cublasContext> blas_ = create<cublasDestroy>(cublasCreate);
  std::shared_ptr<cusparseContext> sparse_ = create<cusparseDestroy>(cusparseCreate);
  std::shared_ptr<cusparseSpMatDescr> matrix_;
  std::shared_ptr<cusparseDnVecDescr> p_view_ =
      create<cusparseDestroyDnVec>(cusparseCreateDnVec, n_, raw(p_), CUDA_R_64F);
  std::shared_ptr<cusparseDnVecDescr> q_view_ =
      create<cusparseDestroyDnVec>(cusparseCreateDnVec, n_, raw(q_), CUDA_R_64F);
};

struct Timing {
  double ms = 0;
  int iterations = 0;
};

/// The median of three solves, which leaves out a first one that loads kernels.
Timing time_solves(Cg& cg, double rtol, int max_iterations) {
  std::array<Timing, 3> runs;
  for (Timing& run : runs) {
    const auto start = std::chrono::steady_clock::now();
    run.iterations = cg.solve(rtol, max_iterations);
    run.ms = std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start).count();
  }
  std::sort(runs.begin(), runs.end(), [](const Timing& a, const Timing& b) { return a.ms < b.ms; });
  return runs[1];
}

void run(const fs::path& folder, bool jacobi, double rtol, const fs::path& solution) {
  System system{read_array<int>(folder / "offsets"), read_array<int>(folder / "columns"),
                read_array<double>(folder / "values"), read_array<double>(folder / "rhs")};
  Cg first(system, jacobi, CUSPARSE_SPMV_CSR_ALG1);
  Cg second(system, jacobi, CUSPARSE_SPMV_CSR_ALG2);
  const bool first_wins =
      time_solves(first, rtol, kTrialIterations).ms <= time_solves(second, rtol, kTrialIterations).ms;
  Cg& best = first_wins ? first : second;
  const Timing timing = time_solves(best, rtol, kMaxIterations);
  write_array(solution, best.solution());

  int cache_bytes = 0;
  check(cudaDeviceGetAttribute(&cache_bytes, cudaDevAttrL2CacheSize, 0));
  std::cout << R"({"algorithm": ")" << (first_wins ? "CSR_ALG1" : "CSR_ALG2") << R"(", "iterations": )"
            << timing.iterations << R"(, "solve_ms": )" << timing.ms << R"(, "cache_bytes": )" << cache_bytes
            << "}\n";
}

}  // namespace

int main(int argc, char** argv) {
  const std::vector<std::string> arguments(argv + 1, argv + argc);
  if (arguments.size() != 4 || (arguments[1] != "none" && arguments[1] != "jacobi")) {
    std::cerr << "usage: cusparse_cg FOLDER none|jacobi RTOL SOLUTION\n";
    return 2;
  }
  try {
    run(arguments[0], arguments[1] == "jacobi", std::stod(arguments[2]), arguments[3]);
  } catch (const std::exception& error) {
    std::cerr << "cusparse_cg: " << error.what() << '\n';
    return 1;
  }
}
