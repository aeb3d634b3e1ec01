#pragma once

// Solves many columns with dense factors at once, and checks each by its residual.

#include <exception>
#include <span>
#include <stop_token>

#include "solvers/dense/factors.hpp"

namespace warmsolve::solvers::WS_TYPE {

struct RefinedColumn : ColumnReport {
  Count number = 0;  ///< For messages.
  bool has_guess = false;
  const std::stop_token* stop = nullptr;
  std::exception_ptr error;  ///< An Error, giving the place, if b or the guess is not finite.
};

/// The vectors that each column takes.
inline constexpr int kRefinementVectors = 4;

struct RefinementTask {
  Queue& queue;
  DenseMatrix& matrix;
  DenseFactors& factors;
  bool transposed;
  const SolveOptions& options;
  std::span<RefinedColumn> columns;
  const Work* b;
  Work* x;      ///< Brings the guesses, and takes the solutions away.
  Work* spare;  ///< As large as b and x together.
};

/// Goes in rounds, by the rule of solve_columns(): each solves for the residuals, and a column ends when it
/// meets its tolerance or a round fails to halve its residual. Columns that have no guess and need one round
/// cost one solve with the factors, one product and one wait.
void solve_and_refine(const RefinementTask& task);

}  // namespace warmsolve::solvers::WS_TYPE
