#pragma once

#include "solvers/matrix/csr.hpp"

namespace warmsolve::solvers::WS_DEVICE {

/// Vectors that the matrix maps to nearly zero, and that every coarse space therefore reproduces.
/// Row-major: value (i, m) is values[i * count + m].
struct Modes {
  int count = 1;
  Buffer<Scalar> values;
};

/// One level while it is being coarsened. A node is one row of blocks.
struct Grid {
  const Csr& matrix;
  const Modes& modes;
  /// For each unknown, 1 / sqrt|a_ii| or a little less; 0 takes it out of the hierarchy (fixed rows, and
  /// empty coarse ones).
  const Scalar* scale;
  double sign;  ///< sign * A is positive semidefinite.
  bool finest;
};

}  // namespace warmsolve::solvers::WS_DEVICE
