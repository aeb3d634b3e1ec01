#pragma once

#include "solvers/dense/triangle.hpp"

namespace warmsolve::solvers::WS_TYPE {

/// How a solve goes through the factors: see TriangularFactor.
enum class SolveBy { substitution, inverses };

/// The factors of a resident, square matrix, in its own precision.
class DenseFactors {
 public:
  /// Cholesky's, if the matrix may be positive definite and proves so; else LU with partial pivoting. Throws
  /// Error.
  DenseFactors(Queue& queue, DenseMatrix& matrix, bool may_be_definite);

  /// x = A⁻¹b or A⁻ᵀb. `spare` is as large as x, and may be b.
  void solve(SolveBy way, bool transposed, const Work* b, Work* x, Work* spare, Count columns);

  /// They are kept if they take at most half of the free memory, and solve a trial system accurately.
  [[nodiscard]] bool has_inverses() const { return triangles_.front().inverse_bytes() > 0; }
  /// False if there were none.
  bool drop_inverses();

  [[nodiscard]] const char* name() const { return is_cholesky() ? "cholesky" : "lu"; }
  [[nodiscard]] PreconditionerInfo info() const;

  /// Whether a pivot was exactly zero. It is then replaced, so that a consistent system is still solved.
  [[nodiscard]] bool is_singular() const { return singular_; }
  /// Whether one is near the rounding in the largest, so that x may be huge.
  [[nodiscard]] bool has_tiny_pivot() const { return has_tiny_pivot_; }

  /// The rows of an event log for the factorisations that were tried. Later calls give none.
  Events take_events() { return std::exchange(events_, {}); }

 private:
  [[nodiscard]] bool is_cholesky() const { return rows_.empty(); }
  bool factor(const char* event, Count* pivots);
  void invert_blocks();
  bool inverses_are_accurate(bool transposed);

  Queue& queue_;
  DenseMatrix& matrix_;
  Count order_;
  Buffer<Work> values_;
  Buffer<Index> rows_;                       ///< Row i of L U is row rows_[i] of S.
  std::vector<TriangularFactor> triangles_;  ///< L, and U if there is one.
  bool singular_ = false;
  bool has_tiny_pivot_ = false;
  Events events_;
};

}  // namespace warmsolve::solvers::WS_TYPE
