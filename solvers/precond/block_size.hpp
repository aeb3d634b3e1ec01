#pragma once

#include "solvers/precond/preconditioner.hpp"

namespace warmsolve::solvers::WS_FIELD {

/// The unknowns a node: as given, as the coordinates imply, or as the matrix shows. Throws Error where what
/// was given does not fit.
int choose_block_size(const SetupRequest& request);

}  // namespace warmsolve::solvers::WS_FIELD
