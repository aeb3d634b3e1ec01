#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace warmsolve::solvers {

enum class RelativeTo { rhs, initial };

/// `automatic` takes the vectors given with the system, or else looks for constants on connected parts.
enum class NullspaceChoice { automatic, none, constant };

/// What a multigrid hierarchy depends on. An absent value is chosen from the matrix.
struct AmgOptions {
  std::optional<int> block_size;
  std::optional<double> strength_threshold;  ///< In [0, 1).
  std::optional<int> sweeps;                 ///< 1 to 4 before and after each coarse correction.
  bool full_precision = false;

  bool operator==(const AmgOptions&) const = default;
};

/// The caller has checked the ranges of the numbers; the names are checked here.
struct SolveOptions {
  std::string method = "auto";
  std::string preconditioner = "auto";
  /// With neither tolerance, rtol is 1e-8 and a solve that reaches the rounding floor has converged.
  std::optional<double> rtol;
  std::optional<double> atol;
  std::int64_t max_iterations = 10000;
  RelativeTo relative_to = RelativeTo::rhs;
  NullspaceChoice nullspace = NullspaceChoice::automatic;
  /// The number of solves that `auto` spreads a set-up over.
  std::int64_t expected_solves = 1000;
  AmgOptions amg;
  bool keep_history = false;
};

}  // namespace warmsolve::solvers
