#pragma once

#include <memory>
#include <string>

#include "solvers/device/loop.hpp"
#include "solvers/krylov/method.hpp"

namespace warmsolve::solvers::WS_TYPE {

struct PlanNames {
  std::string method;
  std::string preconditioner;

  auto operator<=>(const PlanNames&) const = default;
};

/// Resolves `auto`. Throws Error for an unknown name, or a method that does not suit the matrix.
PlanNames choose_plan(const Operator& matrix, const SolveOptions& options);

/// A preconditioner that is set up. Methods share it.
struct ReadyPreconditioner {
  std::string settings;  ///< All that it depends on besides the matrix and its null space.
  std::unique_ptr<Preconditioner> preconditioner;
  PreconditionerInfo info;
};

std::string preconditioner_settings(const PlanNames& names, const Operator& matrix,
                                    const SolveOptions& options);

/// A method and a preconditioner, set up for one matrix, with their iteration recorded.
struct Plan {
  /// `shared` is null, or a preconditioner with the same settings. It fills in request.definite.
  Plan(const PlanNames& names, SetupRequest request, std::shared_ptr<ReadyPreconditioner> shared);

  /// Whether a set-up with these options would give this plan again, on the same null space.
  [[nodiscard]] bool serves(const Operator& matrix, const SolveOptions& options) const;

  PlanNames names;
  Norm norm;
  int restart;
  std::shared_ptr<ReadyPreconditioner> ready;
  bool judges_preconditioned;
  bool error_only_falls;  ///< Even where the residual grows.
  bool skips_fixed_rows;  ///< The fixed rows' unknowns must be solved before it starts.
  std::unique_ptr<Method> method;
  std::unique_ptr<Loop> loop;
  int burst = 2;  ///< The iterations that one run of the loop may take before the host looks in.
};

}  // namespace warmsolve::solvers::WS_TYPE
