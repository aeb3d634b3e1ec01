#pragma once

#include "solvers/precond/amg/grid.hpp"
#include "solvers/precond/preconditioner.hpp"

namespace warmsolve::solvers::WS_DEVICE {

/// The unknowns a node: as given, as the coordinates imply, or as the matrix shows. Throws Error where what
/// was given does not fit.
int choose_block_size(const SetupRequest& request);

/// The user's vectors; else rigid-body modes, where there are coordinates; else a constant for each of a
/// node's unknowns. They are zero on fixed rows.
Modes finest_modes(const SetupRequest& request, int block_size);

}  // namespace warmsolve::solvers::WS_DEVICE
