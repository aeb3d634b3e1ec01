#include "solvers/dense/routines.hpp"

#include <array>

#include "solvers/dense/coefficient.hpp"

namespace {

// Fortran's interfaces, which end with the lengths of their characters.
using Int = const int*;
using In = const void*;
using Gemv = void(const char*, Int, Int, In, In, Int, In, Int, In, void*, Int, std::size_t);
using Gemm = void(const char*, const char*, Int, Int, Int, In, In, Int, In, Int, In, void*, Int, std::size_t,
                  std::size_t);
using Getrf = void(Int, Int, void*, Int, void*, int*);
using Getrs = void(const char*, Int, Int, In, Int, In, void*, Int, int*, std::size_t);
using Potrf = void(const char*, Int, void*, Int, int*, std::size_t);
using Potrs = void(const char*, Int, Int, In, Int, void*, Int, int*, std::size_t);

}  // namespace

// NOLINTBEGIN(readability-identifier-naming,readability-isolate-declaration)
extern "C" {
Gemv dgemv_, sgemv_, zgemv_, cgemv_;
Gemm dgemm_, sgemm_, zgemm_, cgemm_;
Getrf dgetrf_, sgetrf_, zgetrf_, cgetrf_;
Getrs dgetrs_, sgetrs_, zgetrs_, cgetrs_;
Potrf dpotrf_, spotrf_, zpotrf_, cpotrf_;
Potrs dpotrs_, spotrs_, zpotrs_, cpotrs_;
}
// NOLINTEND(readability-identifier-naming,readability-isolate-declaration)

namespace warmsolve::solvers::cpu {
namespace {

struct Functions {
  Gemv* gemv;
  Gemm* gemm;
  Getrf* getrf;
  Getrs* getrs;
  Potrf* potrf;
  Potrs* potrs;
};

/// In the order of ScalarType.
constexpr std::array kFunctions{Functions{dgemv_, dgemm_, dgetrf_, dgetrs_, dpotrf_, dpotrs_},
                                Functions{sgemv_, sgemm_, sgetrf_, sgetrs_, spotrf_, spotrs_},
                                Functions{zgemv_, zgemm_, zgetrf_, zgetrs_, zpotrf_, zpotrs_},
                                Functions{cgemv_, cgemm_, cgetrf_, cgetrs_, cpotrf_, cpotrs_}};

/// An argument by reference, which lasts for the call.
struct Number {
  explicit Number(Count count) : value(static_cast<int>(count)) {}
  operator Int() const { return &value; }  // NOLINT(google-explicit-constructor)

  int value;
};

class Lapack final : public Routines {
 public:
  explicit Lapack(ScalarType type) : type_(type), call_(kFunctions.at(static_cast<std::size_t>(type))) {}

  void multiply(const MatrixProduct& p) override {
    const Coefficient alpha(p.weight, type_);
    const Coefficient beta(p.adds ? 1 : 0, type_);
    const char* operation = p.transposed ? "T" : "N";
    if (p.width == 1) {
      return call_.gemv(operation, Number(p.rows), Number(p.columns), &alpha, p.s, Number(p.stride), p.x,
                        Number(1), &beta, p.y, Number(1), 1);
    }
    call_.gemm(operation, "N", Number(p.transposed ? p.columns : p.rows), Number(p.width),
               Number(p.transposed ? p.rows : p.columns), &alpha, p.s, Number(p.stride), p.x,
               Number(p.x_stride), &beta, p.y, Number(p.y_stride), 1, 1);
  }

  bool factor(const SquareFactors& factors) override {
    const Number n(factors.order);
    int failure = 0;
    if (factors.pivots != nullptr) {
      call_.getrf(n, n, factors.values, n, factors.pivots, &failure);
    } else {
      call_.potrf("L", n, factors.values, n, &failure, 1);
    }
    return failure == 0;
  }

  void solve(const SquareFactors& factors, bool transposed, void* x, Count columns) override {
    const Number n(factors.order);
    int failure = 0;
    if (factors.pivots == nullptr)
      return call_.potrs("L", n, Number(columns), factors.values, n, x, n, &failure, 1);
    call_.getrs(transposed ? "T" : "N", n, Number(columns), factors.values, n, factors.pivots, x, n, &failure,
                1);
  }

 private:
  ScalarType type_;
  Functions call_;
};

}  // namespace

std::unique_ptr<Routines> open_routines(Queue& /*queue*/, ScalarType type) {
  return std::make_unique<Lapack>(type);
}

void gather_lines(Queue& queue, void* to, const void* from, Count line_bytes, Count lines, Count stride) {
  for (Count k = 0; k < lines; ++k)
    queue.copy(static_cast<std::byte*>(to) + k * line_bytes, static_cast<const std::byte*>(from) + k * stride,
               line_bytes);
}

}  // namespace warmsolve::solvers::cpu
