#pragma once

#include <memory>
#include <string>

#include "solvers/device/loop.hpp"
#include "solvers/krylov/method.hpp"

namespace warmsolve::solvers::WS_DEVICE {

struct PlanNames {
  std::string method;
  std::string preconditioner;

  auto operator<=>(const PlanNames&) const = default;
};

/// Resolves `auto`. Throws Error for an unknown name, or a method that does not suit the matrix.
PlanNames choose_plan(const Operator& matrix, const SolveOptions& options);

/// A method and a preconditioner, set up for one matrix, with their iteration recorded.
struct Plan {
  Plan(const PlanNames& names, const SetupRequest& request);

  /// Whether a set-up with these options would give this plan again, on the same null space.
  [[nodiscard]] bool serves(const SolveOptions& options) const {
    return info.levels.empty() || (options.block_size == block_size && options.amg.sweeps == amg.sweeps &&
                                   options.amg.full_precision == amg.full_precision &&
                                   options.amg.strength_threshold == amg.strength_threshold);
  }

  AmgOptions amg;
  std::optional<int> block_size;
  PreconditionerInfo info;
  std::unique_ptr<Preconditioner> preconditioner;
  std::unique_ptr<Method> method;
  std::unique_ptr<Loop> loop;
  int burst = 2;  ///< The iterations that one run of the loop may take before the host looks in.
};

}  // namespace warmsolve::solvers::WS_DEVICE
