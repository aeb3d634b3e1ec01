#pragma once

#include <cstdint>
#include <string>

#include "solvers/matrix/csr.hpp"
#include "solvers/matrix/packed.hpp"
#include "solvers/report.hpp"

namespace warmsolve::solvers::WS_FIELD {

/// What is learnt from a matrix's values.
///
/// A fixed row holds only its diagonal entry, so its unknown is known at once. Solves set those unknowns
/// first and keep them out of the iteration; symmetry and sign are therefore judged on the rest.
/// A heavy row is fixed or nearly so, as when a penalty holds a boundary value.
struct Analysis {
  MatrixInfo info;
  Buffer<Scalar> diagonal;
  Buffer<std::uint8_t> fixed;
  Buffer<std::uint8_t> heavy;
  Count heavy_rows = 0;
  Count empty_rows = 0;                         ///< They count among info.zero_diagonals.
  Precision exact_precision = Precision::full;  ///< The narrowest that holds every value exactly.
  double dominance = 0;                         ///< The largest of the rows' sum of |a_ij| / |a_ii|, j ≠ i.
  /// The mean of |Σ a_ij| / Σ |a_ij| over the rows that are not heavy. Near 0, it shows a smooth vector that
  /// the matrix nearly annihilates, and so that Jacobi is slow.
  double mean_row_sum = 0;
  double mean_span = 0;               ///< From a row's first column to its last.
  bool fixed_rows_are_faint = false;  ///< Some are much smaller than every other row.
  bool stores_zeros = false;
  std::string asymmetry;  ///< For users: a pair of entries that keep it from being Hermitian.
  /// A power of four that brings the rows' typical size near 1. Methods and preconditioners work on unit * A,
  /// so that neither squares nor single precision overflow.
  double unit = 1;

  /// Whether the diagonal alone shows it.
  [[nodiscard]] bool is_indefinite() const {
    return info.diagonal_sign == DiagonalSign::mixed || info.zero_diagonals > empty_rows;
  }

  /// -1 if the matrix can only be negative definite, else 1.
  [[nodiscard]] double sign() const { return info.diagonal_sign == DiagonalSign::negative ? -1 : 1; }
};

/// If `fixable` is not null, only the rows that it marks can count as fixed.
Analysis analyse(Queue& queue, const Csr& matrix, ScalarType type, const std::uint8_t* fixable);

/// For users: what has changed, between two sets of values on one pattern, that no preconditioner survives.
/// Empty if nothing has.
std::string change_of_kind(Queue& queue, const Analysis& before, const Analysis& after);

}  // namespace warmsolve::solvers::WS_FIELD
