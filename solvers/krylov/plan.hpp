#pragma once

#include <array>
#include <memory>
#include <string>
#include <vector>

#include "solvers/device/loop.hpp"
#include "solvers/krylov/method.hpp"

namespace warmsolve::solvers::WS_TYPE {

/// Throws Error for an unknown name, or for names that do not suit the matrix or each other.
void check_names(const Operator& matrix, const SolveOptions& options);

/// A preconditioner that is set up. Methods share it.
struct ReadyPreconditioner {
  std::string settings;  ///< All that it depends on besides the matrix and its null space.
  std::unique_ptr<Preconditioner> preconditioner;
  PreconditionerInfo info;
};

std::string preconditioner_settings(const Route& route, const Operator& matrix, const SolveOptions& options);

/// What one column of a block has to itself.
struct Lane {
  Preconditioner* preconditioner = nullptr;  ///< Null for the direct method.
  std::unique_ptr<Preconditioner> twin;      ///< Null in the first lane, which has the original.
  std::unique_ptr<Method> method;
};

/// The iteration of a number of lanes.
struct Iteration {
  std::unique_ptr<Loop> loop;  ///< Null for the direct method.
  int burst = 2;               ///< The iterations that one run of the loop may take before the host looks in.
};

/// A method and a preconditioner, set up for one matrix, with their iteration recorded.
struct Plan {
  /// `shared` is null, or a preconditioner with the same settings. It fills in request.definite.
  Plan(const Route& route, SetupRequest request, std::shared_ptr<ReadyPreconditioner> shared);
  /// The direct method, on factors that are complete.
  Plan(const Route& route, const SetupRequest& request, std::unique_ptr<Factorization> factored);

  /// Whether a set-up with these options would give this plan again, on the same null space.
  [[nodiscard]] bool serves(const Operator& matrix, const SolveOptions& options) const;

  /// Makes room for one more column. The request is like the one that the plan was made with.
  void add_lane(const SetupRequest& request);

  /// That of the first `columns` lanes. It is recorded when first asked for.
  Iteration& iteration(Queue& queue, int columns);

  Route route;
  Norm norm = Norm::true_residual;
  int restart = 0;
  std::shared_ptr<ReadyPreconditioner> ready;
  std::unique_ptr<Factorization> factors;
  bool judges_preconditioned = false;
  bool error_only_falls = false;  ///< Even where the residual grows.
  bool skips_fixed_rows = true;   ///< The fixed rows' unknowns must be solved before it starts.
  std::vector<Lane> lanes;
  Count lane_bytes = 0;  ///< What the last lane took.
  std::array<Iteration, kWidestBlock> iterations;
};

}  // namespace warmsolve::solvers::WS_TYPE
