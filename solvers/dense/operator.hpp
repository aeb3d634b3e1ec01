#pragma once

#include <memory>

#include "solvers/dense/matrix.hpp"
#include "solvers/matrix/operator.hpp"

namespace warmsolve::solvers::WS_TYPE {

/// A resident, square A or Aᵀ, as the Krylov methods take it, for as long as its values stay.
///
/// Its `csr` is only a sketch, with two entries a row: the diagonal one, and the sum of the others' sizes.
/// That has the same analysis, which is all that the stopping rule and Jacobi read.
std::shared_ptr<const Operator> make_dense_operator(Queue& queue, const DenseMatrix& matrix, bool transposed);

}  // namespace warmsolve::solvers::WS_TYPE
