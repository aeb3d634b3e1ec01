#pragma once

// What users are told of a solve that did not converge.

#include <string>

#include "solvers/options.hpp"
#include "solvers/report.hpp"

namespace warmsolve::solvers {

/// The rounding floor: a backward error of a few ε.
constexpr bool is_at_floor(double backward_error, double epsilon) {
  return backward_error <= 8 * epsilon;
}

struct Evidence {
  const std::string& method;
  const SolveOptions& options;
  bool single;
  double epsilon;
  double backward_error;  ///< Known only after stagnation.
  double lost_share;      ///< Of b's norm, in the null space.
};

/// Sets the message, and turns stagnation at the floor into convergence where no tolerance was given.
void give_verdict(ColumnReport& report, const Evidence& evidence);

}  // namespace warmsolve::solvers
