#pragma once

#include "solvers/matrix/csr.hpp"

namespace warmsolve::solvers::WS_FIELD {

/// Vectors that the matrix maps to nearly zero, and that every coarse space therefore reproduces.
/// Row-major: value (i, m) is values[i * count + m].
struct Modes {
  int count = 1;
  Buffer<Scalar> values;
};

/// What a Hermitian part leaves out of a matrix. The arrays of values lie on the pattern that both share.
struct Asymmetry {
  const Csr& matrix;
  Scalar* forward;   ///< Smooths the prolongator.
  Scalar* backward;  ///< Smooths the restriction's adjoint.
};

/// Coarse bases are orthonormal under the finest diagonal, so rounding leaves about this in any coarse entry.
inline constexpr double kCoarseNoise = 1e-16;

/// One level while it is being coarsened. A node is one row of blocks.
struct Grid {
  const Csr& matrix;
  const Modes& modes;
  /// For each unknown, 1 / sqrt|a_ii| or a little less; 0 takes it out of the hierarchy (fixed rows, and
  /// empty coarse ones).
  const double* scale;
  double sign;  ///< sign * A is positive semidefinite.
  bool finest;
  const Asymmetry* asymmetry = nullptr;  ///< If given, `matrix` is only the level's Hermitian part.
};

}  // namespace warmsolve::solvers::WS_FIELD
