#pragma once

#include <optional>

#include "solvers/precond/amg/grid.hpp"

namespace warmsolve::solvers::WS_FIELD {

/// How much each pair of nodes' errors move together.
struct Strength {
  Buffer<double> coupling;  ///< For each entry; symmetric, and 0 on the diagonal.
  /// For each node, its largest coupling. 0 for one that the smoother solves alone and no aggregate takes.
  Buffer<double> largest;
  /// For each node, what its links of the wrong sign cancel of the others. Stretched finite elements have
  /// such links, beside couplings that are large but not strong.
  Buffer<double> cancelled;
  /// For each entry, its column if the coupling is strong as seen from both ends; otherwise its own row.
  Buffer<Index> neighbours;
  double threshold;  ///< A coupling is strong for a node if it is this share of the node's largest.
};

Strength measure_strength(Queue& queue, const Grid& grid, std::optional<double> threshold);

}  // namespace warmsolve::solvers::WS_FIELD
