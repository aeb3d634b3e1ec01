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
using Getrf = void(Int, Int, void*, Int, int*, int*);
using Potrf = void(const char*, Int, void*, Int, int*, std::size_t);
using Trsv = void(const char*, const char*, const char*, Int, In, Int, void*, Int, std::size_t, std::size_t,
                  std::size_t);
using Trsm = void(const char*, const char*, const char*, const char*, Int, Int, In, In, Int, void*, Int,
                  std::size_t, std::size_t, std::size_t, std::size_t);

}  // namespace

// NOLINTBEGIN(readability-identifier-naming,readability-isolate-declaration)
extern "C" {
Gemv dgemv_, sgemv_, zgemv_, cgemv_;
Gemm dgemm_, sgemm_, zgemm_, cgemm_;
Getrf dgetrf_, sgetrf_, zgetrf_, cgetrf_;
Potrf dpotrf_, spotrf_, zpotrf_, cpotrf_;
Trsv dtrsv_, strsv_, ztrsv_, ctrsv_;
Trsm dtrsm_, strsm_, ztrsm_, ctrsm_;
}
// NOLINTEND(readability-identifier-naming,readability-isolate-declaration)

namespace warmsolve::solvers::cpu {
namespace {

struct Functions {
  Gemv* gemv;
  Gemm* gemm;
  Getrf* getrf;
  Potrf* potrf;
  Trsv* trsv;
  Trsm* trsm;
};

/// In the order of ScalarType.
constexpr std::array kFunctions{Functions{dgemv_, dgemm_, dgetrf_, dpotrf_, dtrsv_, dtrsm_},
                                Functions{sgemv_, sgemm_, sgetrf_, spotrf_, strsv_, strsm_},
                                Functions{zgemv_, zgemm_, zgetrf_, zpotrf_, ztrsv_, ztrsm_},
                                Functions{cgemv_, cgemm_, cgetrf_, cpotrf_, ctrsv_, ctrsm_}};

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
      std::vector<int> pivots(factors.order);
      call_.getrf(n, n, factors.values, n, pivots.data(), &failure);
      std::ranges::copy(pivots, factors.pivots);
    } else {
      call_.potrf("L", n, factors.values, n, &failure, 1);
    }
    return failure == 0;
  }

  void substitute(const DenseTriangle& t, bool transposed, void* x, Count x_stride, Count columns) override {
    const char* half = t.lower ? "L" : "U";
    const char* operation = transposed ? "T" : "N";
    const char* diagonal = t.unit_diagonal ? "U" : "N";
    if (columns == 1) {
      return call_.trsv(half, operation, diagonal, Number(t.order), t.values, Number(t.stride), x, Number(1),
                        1, 1, 1);
    }
    const Coefficient one(1, type_);
    call_.trsm("L", half, operation, diagonal, Number(t.order), Number(columns), &one, t.values,
               Number(t.stride), x, Number(x_stride), 1, 1, 1, 1);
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
