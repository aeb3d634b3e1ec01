#pragma once

#include "solvers/precond/amg/grid.hpp"
#include "solvers/precond/preconditioner.hpp"

namespace warmsolve::solvers::WS_FIELD {

/// The user's vectors; else rigid-body modes, where there are coordinates; else a constant for each of a
/// node's unknowns. They are zero on fixed rows.
Modes finest_modes(const SetupRequest& request, int block_size);

/// Whether finest_modes() has nothing better than constants.
bool has_only_constant_modes(const SetupRequest& request);

/// Whether the one mode is plainly not near the null space, as when the rows and columns were rescaled: a
/// diffusion operator takes its true mode to values that are nowhere negative.
bool mode_is_wrong(Queue& queue, const Grid& grid);

/// Brings the one mode closer to the null space, by Jacobi sweeps of this weight on A B = 0.
void relax_mode(Queue& queue, const Grid& grid, double weight);

}  // namespace warmsolve::solvers::WS_FIELD
