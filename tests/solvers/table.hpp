#pragma once

// Matrices of any shape with all their entries written out, as references for products and dense solves.

#include "tests/solvers/typed.hpp"

namespace warmsolve::solvers::test {

inline constexpr std::array kOrientations{Orientation::plain, Orientation::transposed, Orientation::adjoint};
inline constexpr std::array kDenseLayouts{Layout::dense, Layout::dense_by_rows};

struct Table {
  Scalars scalars;
  Dense a;  ///< It holds only values of that type.

  static Table random(const Scalars& scalars, int rows, int columns, unsigned seed);
  /// Well conditioned. A general one needs its rows exchanged, unless it is `dominant`.
  static Table of(const Scalars& scalars, Family family, int n, bool dominant = true);

  [[nodiscard]] int rows() const { return static_cast<int>(a.size()); }
  [[nodiscard]] int columns() const { return static_cast<int>(a.front().size()); }
  [[nodiscard]] Table oriented(Orientation orientation) const;
  [[nodiscard]] Values random_columns(int count, unsigned seed = 1) const;
  /// x holds one column or more.
  [[nodiscard]] Values times(const Values& x) const;
  /// Bounds the norm of the rounding in times(x).
  [[nodiscard]] double rounding(const Values& x) const;

  /// In a dense layout.
  [[nodiscard]] Raw values(Layout layout) const;
  /// Under Layout::coo, the entries that are not zero. `settings` gives all but the matrix.
  [[nodiscard]] std::unique_ptr<System> upload(Device& device, Layout layout,
                                               SystemInput settings = {}) const;

  /// Expects the system's product to be this matrix's.
  SolveReport expect_product(System& system, const SolveOptions& options, int count = 1) const;

  [[nodiscard]] TypedSolution solve(System& system, const Values& b, const SolveOptions& options,
                                    const Values& guess = {}) const;
  /// Expects every column to converge, with a residual that the reference arithmetic confirms.
  SolveReport expect_solved(System& system, const SolveOptions& options, int count = 1) const;
};

}  // namespace warmsolve::solvers::test
