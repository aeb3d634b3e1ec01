#pragma once

#include "solvers/precond/amg/strength.hpp"

namespace warmsolve::solvers::WS_FIELD {

inline constexpr Index kNoAggregate = -1;

struct Aggregates {
  Index count = 0;
  Buffer<Index> of_node;  ///< Numbered in the order of their roots, which keeps the matrix's locality.
};

/// Groups strongly coupled nodes. The result depends on the matrix alone, not on the threads' timing.
Aggregates aggregate(Queue& queue, const Csr& matrix, const Strength& strength);

}  // namespace warmsolve::solvers::WS_FIELD
