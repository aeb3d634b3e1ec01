#pragma once

#include "client/session.hpp"

namespace warmsolve::detail {

/// Solves a real system for complex vectors: the real and imaginary parts of each column are two real
/// columns, and the report joins them again. `b` and the guess are complex, in the matrix's precision; x
/// overwrites `b`. `defaults` are the session's.
v1::SolveReport solve_split(const Session& session, const v1::Options& defaults, MutableNumbers b,
                            const SolveSettings& settings);

/// Likewise for a product. x and y are complex, in the matrix's precision.
v1::SolveReport multiply_split(const Session& session, Numbers x, MutableNumbers y,
                               const SolveSettings& settings);

}  // namespace warmsolve::detail
