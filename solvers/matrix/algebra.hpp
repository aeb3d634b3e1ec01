#pragma once

#include "solvers/matrix/csr.hpp"

namespace warmsolve::solvers::WS_FIELD {

/// The conjugate transpose.
Csr adjoint(Queue& queue, const Csr& matrix);

/// The number of block products in a times b: its work, and a bound on its entries.
double count_products(Queue& queue, const Csr& a, const Csr& b);

/// a times b. Each value's terms are added in the order of a's columns, so the result is repeatable.
Csr product(Queue& queue, const Csr& a, const Csr& b);

/// An ordinary matrix, regrouped in size x size blocks.
Csr group_in_blocks(Queue& queue, const Csr& matrix, int size);

}  // namespace warmsolve::solvers::WS_FIELD
