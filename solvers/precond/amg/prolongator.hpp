#pragma once

#include <optional>

#include "solvers/precond/amg/aggregation.hpp"

namespace warmsolve::solvers::WS_FIELD {

/// On each aggregate the modes B factor as Q R, with Q orthonormal under the finest level's diagonal. Q is
/// the aggregate's coarse basis, and R its coarse modes. Dependent modes leave zero columns in Q.
struct CoarseBasis {
  Modes modes;
  Buffer<Scalar> inverse;  ///< R⁻¹ for each aggregate, so that Q = B R⁻¹.
};

CoarseBasis orthonormalise_modes(Queue& queue, const Grid& grid, const Aggregates& aggregates);

struct Prolongators {
  Csr right;
  std::optional<Csr> left;  ///< The restriction's adjoint, where the grid has an Asymmetry.
};

/// P = (I - ω D⁻¹A) Q, where a node's weak links count as links into its own aggregate. That keeps P sparse,
/// and leaves unchanged what it makes of the coarse modes. With `smoothed` false, every link is weak.
Prolongators prolongators(Queue& queue, const Grid& grid, const Strength& strength,
                          const Aggregates& aggregates, const CoarseBasis& basis, double omega,
                          bool smoothed);

}  // namespace warmsolve::solvers::WS_FIELD
