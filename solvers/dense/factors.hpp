#pragma once

#include "solvers/dense/matrix.hpp"

namespace warmsolve::solvers::WS_TYPE {

/// The factors of a resident, square matrix, in its own precision.
class DenseFactors {
 public:
  /// Cholesky's, if the matrix may be positive definite and proves so; else LU with partial pivoting. Throws
  /// Error.
  DenseFactors(Queue& queue, DenseMatrix& matrix, bool may_be_definite);

  /// Overwrites each column with A⁻¹ or A⁻ᵀ times it.
  void solve(bool transposed, Work* x, Count columns);

  [[nodiscard]] const char* name() const { return pivots_.empty() ? "cholesky" : "lu"; }
  [[nodiscard]] PreconditionerInfo info() const;

  /// Whether a pivot was exactly zero. It is then replaced, so that a consistent system is still solved.
  [[nodiscard]] bool is_singular() const { return singular_; }
  /// Whether one is near the rounding in the largest, so that x may be huge.
  [[nodiscard]] bool has_tiny_pivot() const { return has_tiny_pivot_; }

  /// The rows of an event log for the factorisations that were tried. Later calls give none.
  Events take_events() { return std::exchange(events_, {}); }

 private:
  [[nodiscard]] SquareFactors view() const { return {values_.data(), order_, pivots_.data()}; }
  bool factor(const char* event, double share_of_lu);

  Queue& queue_;
  DenseMatrix& matrix_;
  Count order_;
  Buffer<Work> values_;
  Buffer<Count> pivots_;
  bool singular_ = false;
  bool has_tiny_pivot_ = false;
  Events events_;
};

}  // namespace warmsolve::solvers::WS_TYPE
