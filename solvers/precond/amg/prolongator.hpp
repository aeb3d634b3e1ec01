#pragma once

#include "solvers/precond/amg/aggregation.hpp"

namespace warmsolve::solvers::WS_DEVICE {

/// On each aggregate the modes B factor as Q R, with Q orthonormal under the finest level's diagonal. Q is
/// the aggregate's coarse basis, and R its coarse modes. Dependent modes leave zero columns in Q.
struct CoarseBasis {
  Modes modes;
  Buffer<Scalar> inverse;  ///< R⁻¹ for each aggregate, so that Q = B R⁻¹.
};

CoarseBasis orthonormalise_modes(Queue& queue, const Grid& grid, const Aggregates& aggregates);

/// P = (I - ω D⁻¹A) Q, where a node's weak links count as links into its own aggregate. That keeps P sparse,
/// and leaves unchanged what it makes of the coarse modes. With `smoothed` false, every link is weak.
Csr prolongator(Queue& queue, const Grid& grid, const Strength& strength, const Aggregates& aggregates,
                const CoarseBasis& basis, double omega, bool smoothed);

}  // namespace warmsolve::solvers::WS_DEVICE
