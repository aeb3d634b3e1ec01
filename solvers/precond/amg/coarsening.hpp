#pragma once

#include <optional>

#include "solvers/options.hpp"
#include "solvers/precond/amg/aggregation.hpp"

namespace warmsolve::solvers::WS_FIELD {

struct Coarsening {
  Csr prolongation;
  Csr restriction;
  Csr ap;
  Csr matrix;  ///< R A P
  Modes modes;
  Aggregates aggregates;
};

/// The next level, with transfers smoothed by a Jacobi step of the weight `omega`. Nothing where no node
/// needs a coarse correction, or that level would be nearly as large.
std::optional<Coarsening> coarsen(Queue& queue, const Grid& grid, const AmgOptions& options, double omega);

/// 1 / scale, and 0 for 0.
Buffer<double> reciprocals(Queue& queue, const double* scale, Index n);

}  // namespace warmsolve::solvers::WS_FIELD
