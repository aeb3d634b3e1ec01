#pragma once

#include "solvers/matrix/packed.hpp"
#include "solvers/precond/amg/grid.hpp"

namespace warmsolve::solvers::WS_FIELD {

/// The dense inverse of the grid's matrix, scaled to a unit diagonal. It is stored in full precision if
/// `precision` would spoil it. `slicing` is as for pack().
///
/// Eigenvalues up to `zero`, relative to the finest diagonal, count as null. Each has an unknown held at
/// zero, which makes this a generalised inverse where LAPACK's and cuSOLVER's Cholesky would stop.
Packed invert_coarsest(Queue& queue, const Grid& grid, double zero, Precision precision, Slicing& slicing);

/// The same for a matrix that is not Hermitian. No rows are exchanged: a pivot near zero is replaced by 1,
/// a change of rank one that the Krylov method makes up for.
Packed invert_nonsymmetric(Queue& queue, const Grid& grid, Precision precision, Slicing& slicing);

}  // namespace warmsolve::solvers::WS_FIELD
