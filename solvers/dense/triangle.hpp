#pragma once

#include "solvers/dense/matrix.hpp"

namespace warmsolve::solvers::WS_TYPE {

/// One triangular factor T, which stays where it is. Substitution takes a step for each few rows, and each
/// step waits for the last. With the inverses of T's diagonal blocks, a solve is a few large products
/// instead.
class TriangularFactor {
 public:
  TriangularFactor(DenseMatrix& matrix, const DenseTriangle& triangle);

  [[nodiscard]] Count inverse_entries() const { return side_ * triangle_.order; }
  [[nodiscard]] double inversion_flops() const;
  /// Throws Error.
  void invert_blocks(Queue& queue);
  void drop_inverses() { inverses_ = {}; }
  [[nodiscard]] Count inverse_bytes() const { return inverses_.bytes(); }

  /// Overwrites the columns of x with T⁻¹x or T⁻ᵀx. It is backward stable.
  void substitute(bool transposed, Work* x, Count columns) const;

  /// The same by the inverses, which is not. It spoils b.
  void apply_inverses(bool transposed, Work* b, Work* x, Count columns) const;

 private:
  /// T's part from this row and column on.
  [[nodiscard]] const Work* at(Count row, Count column) const {
    return static_cast<const Work*>(triangle_.values) + column * triangle_.stride + row;
  }

  DenseMatrix& matrix_;
  DenseTriangle triangle_;
  Count side_;             ///< Of the blocks. The last may be smaller.
  Buffer<Work> inverses_;  ///< Side by side, as a matrix of `side_` rows.
};

}  // namespace warmsolve::solvers::WS_TYPE
