#pragma once

#include <vector>

#include "solvers/matrix/packed.hpp"
#include "solvers/precond/preconditioner.hpp"

namespace warmsolve::solvers::WS_DEVICE {

/// Every level is scaled to a unit diagonal, and the transfers to match, so a cycle reads no diagonal.
struct Level {
  Index rows = 0;
  Count entries = 0;
  int block_size = 1;
  Packed matrix;  ///< Its inverse instead, if `inverted`.
  bool inverted = false;
  double largest_eigenvalue = 1;
  Packed restriction;  ///< To and from the next level; empty on the last.
  Packed prolongation;
};

struct Hierarchy {
  std::vector<Level> levels;  ///< Finest first. The last is inverted, or else only smoothed.
  Buffer<Scalar> scale;       ///< What scaled the finest level: 1 / sqrt|a_ii|, or 0 in a fixed row.
};

/// Coarsening ends at this many rows. A GPU applies a dense inverse of that order faster than it launches
/// another level's kernels.
inline Index largest_inverted(const Queue& queue) {
  return knob("DENSE", queue.width() > 1 ? 1600 : 400);
}

/// Smoothed aggregation. It computes in full precision and stores in that of Work, float or Scalar.
template <class Work>
Hierarchy build_hierarchy(const SetupRequest& request);

}  // namespace warmsolve::solvers::WS_DEVICE
