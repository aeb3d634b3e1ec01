#pragma once

#include "solvers/matrix/packed.hpp"

namespace warmsolve::solvers::WS_DEVICE {

/// An estimate, a little below the truth, of a symmetric matrix's largest eigenvalue. It is at least 1, as
/// for any matrix with a unit diagonal. Work is float or Scalar.
template <class Work>
double largest_eigenvalue(Queue& queue, const Packed& matrix);

}  // namespace warmsolve::solvers::WS_DEVICE
