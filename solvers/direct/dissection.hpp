#pragma once

#include "solvers/direct/array.hpp"

namespace warmsolve::solvers::direct {

/// Each row's place, from 1, in METIS's nested dissection of the graph of A + Aᵀ. Null if METIS cannot give
/// one. Thread-safe.
Array<std::int32_t> dissect(const Matrix& matrix, const Memory& memory);

}  // namespace warmsolve::solvers::direct
