#pragma once

// The few calls of cuSPARSE and cuBLAS that the methods need.

#include <cublas_v2.h>
#include <cusparse.h>
#include <thrust/device_vector.h>

#include <memory>
#include <source_location>
#include <stdexcept>
#include <string>
#include <vector>

namespace baseline {

using Vector = thrust::device_vector<double>;

inline constexpr int kThreads = 256;
inline constexpr double kOne = 1;
inline constexpr double kZero = 0;

/// The runtime, cuBLAS and cuSPARSE all report success as 0.
inline void check(int status, std::source_location where = std::source_location::current()) {
  if (status != 0) {
    throw std::runtime_error("CUDA status " + std::to_string(status) + " at " + where.file_name() + ":" +
                             std::to_string(where.line()));
  }
}

template <class T>
T* raw(thrust::device_vector<T>& vector) {
  return thrust::raw_pointer_cast(vector.data());
}

inline int blocks_for(int n) {
  return (n + kThreads - 1) / kThreads;
}

/// Waits for the GPU.
inline void fetch(double* host, const double* device, int count) {
  check(cudaMemcpy(host, device, count * sizeof(double), cudaMemcpyDeviceToHost));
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

/// Square, with sorted rows.
struct HostCsr {
  std::vector<int> offsets, columns;
  std::vector<double> values;

  [[nodiscard]] int rows() const { return static_cast<int>(offsets.size()) - 1; }
};

/// A matrix on the GPU, with the descriptors that each of cuSPARSE's operations on it takes.
class Operand {
 protected:
  explicit Operand(const HostCsr& host)
      : n_(host.rows()),
        offsets_(host.offsets.begin(), host.offsets.end()),
        columns_(host.columns.begin(), host.columns.end()),
        values_(host.values.begin(), host.values.end()) {}

  void point_at(double* in, double* out) {
    check(cusparseDnVecSetValues(in_.get(), in));
    check(cusparseDnVecSetValues(out_.get(), out));
  }

  int n_;
  thrust::device_vector<int> offsets_, columns_;
  Vector values_;
  Vector first_in_ = Vector(n_), first_out_ = Vector(n_);  ///< What the analysis is shown.
  thrust::device_vector<char> workspace_;
  std::shared_ptr<cusparseContext> sparse_ = create<cusparseDestroy>(cusparseCreate);
  std::shared_ptr<cusparseSpMatDescr> matrix_ = create<cusparseDestroySpMat>(
      cusparseCreateCsr, n_, n_, values_.size(), raw(offsets_), raw(columns_), raw(values_),
      CUSPARSE_INDEX_32I, CUSPARSE_INDEX_32I, CUSPARSE_INDEX_BASE_ZERO, CUDA_R_64F);
  std::shared_ptr<cusparseDnVecDescr> in_ =
      create<cusparseDestroyDnVec>(cusparseCreateDnVec, n_, raw(first_in_), CUDA_R_64F);
  std::shared_ptr<cusparseDnVecDescr> out_ =
      create<cusparseDestroyDnVec>(cusparseCreateDnVec, n_, raw(first_out_), CUDA_R_64F);
};

class Product : Operand {
 public:
  Product(const HostCsr& host, cusparseSpMVAlg_t algorithm) : Operand(host), algorithm_(algorithm) {
    std::size_t bytes = 0;
    call(cusparseSpMV_bufferSize, &bytes);
    workspace_.resize(bytes + 1);
    call(cusparseSpMV_preprocess, raw(workspace_));
  }

  void operator()(double* in, double* out) {
    point_at(in, out);
    call(cusparseSpMV, raw(workspace_));
  }

 private:
  void call(auto function, auto last) {
    check(function(sparse_.get(), CUSPARSE_OPERATION_NON_TRANSPOSE, &kOne, matrix_.get(), in_.get(), &kZero,
                   out_.get(), CUDA_R_64F, algorithm_, last));
  }

  cusparseSpMVAlg_t algorithm_;
};

class TriangularSolve : Operand {
 public:
  TriangularSolve(const HostCsr& host, cusparseFillMode_t fill, cusparseDiagType_t diagonal) : Operand(host) {
    check(cusparseSpMatSetAttribute(matrix_.get(), CUSPARSE_SPMAT_FILL_MODE, &fill, sizeof fill));
    check(cusparseSpMatSetAttribute(matrix_.get(), CUSPARSE_SPMAT_DIAG_TYPE, &diagonal, sizeof diagonal));
    std::size_t bytes = 0;
    call(cusparseSpSV_bufferSize, &bytes);
    workspace_.resize(bytes + 1);
    call(cusparseSpSV_analysis, raw(workspace_));
  }

  void operator()(double* in, double* out) {
    point_at(in, out);
    call(cusparseSpSV_solve);
  }

 private:
  void call(auto function, auto... last) {
    check(function(sparse_.get(), CUSPARSE_OPERATION_NON_TRANSPOSE, &kOne, matrix_.get(), in_.get(),
                   out_.get(), CUDA_R_64F, CUSPARSE_SPSV_ALG_DEFAULT, plan_.get(), last...));
  }

  std::shared_ptr<cusparseSpSVDescr> plan_ = create<cusparseSpSV_destroyDescr>(cusparseSpSV_createDescr);
};

/// On vectors of one length. Every scalar is on the GPU.
class Blas {
 public:
  explicit Blas(int n) : n_(n) { check(cublasSetPointerMode(handle_.get(), CUBLAS_POINTER_MODE_DEVICE)); }

  void dot(const double* u, const double* v, double* result) {
    check(cublasDdot(handle_.get(), n_, u, 1, v, 1, result));
  }

  void axpy(const double* factor, const double* x, double* y) {
    check(cublasDaxpy(handle_.get(), n_, factor, x, 1, y, 1));
  }

  /// y = factor op(V) x + keep y, for the first `count` columns of V. `factor` and `keep` are -1, 0 or 1.
  void gemv(cublasOperation_t op, const double* v, int stride, int count, int factor, const double* x,
            int keep, double* y) {
    const double* zero = raw(units_) + 1;
    check(cublasDgemv(handle_.get(), op, n_, count, zero + factor, v, stride, x, 1, zero + keep, y, 1));
  }

  /// Waits for the GPU.
  double squared_norm(const double* x) {
    dot(x, x, raw(result_));
    double squares = 0;
    fetch(&squares, raw(result_), 1);
    return squares;
  }

 private:
  int n_;
  Vector units_ = std::vector<double>{-1, 0, 1};
  Vector result_ = Vector(1);
  std::shared_ptr<cublasContext> handle_ = create<cublasDestroy>(cublasCreate);
};

}  // namespace baseline
