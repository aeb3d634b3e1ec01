#pragma once

#include "solvers/matrix/packed.hpp"
#include "solvers/precond/amg/grid.hpp"

namespace warmsolve::solvers::WS_DEVICE {

/// The dense inverse of the grid's matrix, scaled to a unit diagonal. An unknown whose pivot is not above
/// `least_pivot` is held at zero, which makes it a generalised inverse where the matrix is singular; LAPACK's
/// and cuSOLVER's Cholesky would stop there. It is stored in full precision if `precision` would spoil it.
Packed invert_coarsest(Queue& queue, const Grid& grid, double least_pivot, Precision precision);

}  // namespace warmsolve::solvers::WS_DEVICE
