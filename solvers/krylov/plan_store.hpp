#pragma once

#include <map>
#include <optional>

#include "solvers/choice/chooser.hpp"
#include "solvers/krylov/plan.hpp"

namespace warmsolve::solvers::WS_TYPE {

/// All that has been set up for one matrix: its null space, its plans, and what `auto` has learnt.
class PlanStore {
 public:
  PlanStore(Queue& queue, const Operator& matrix, const Hints& hints, Budget* host_budget)
      : queue_(queue), matrix_(matrix), hints_(hints), host_budget_(host_budget) {}

  /// Checks the names, readies the null space, and begins a search.
  Chooser& begin_search(const SolveOptions& options);

  /// The plan of the search's next route that can be set up. Null if none is left.
  Plan* next_plan(Chooser& search, const SolveOptions& options);

  /// Frees a plan that a search has left, unless a request has named it in full.
  void discard(const Route& route);

  [[nodiscard]] SetupRequest request(const SolveOptions& options) const {
    return {queue_, matrix_, hints_, options, nullspace_.get()};
  }
  [[nodiscard]] Nullspace* nullspace() const { return nullspace_.get(); }
  [[nodiscard]] std::vector<PreconditionerInfo> resident() const;

  /// Counts the set-ups that were begun, and the plans that were freed.
  [[nodiscard]] Count changes() const { return changes_; }

 private:
  void ready_nullspace(NullspaceChoice choice);
  /// Null if the search declines it. A set-up that throws leaves the plan that was there before.
  Plan* ready_plan(const Route& route, Chooser& search, const SolveOptions& options);

  Queue& queue_;
  const Operator& matrix_;
  const Hints& hints_;
  Budget* host_budget_;
  std::optional<NullspaceChoice> nullspace_choice_;
  std::unique_ptr<Nullspace> nullspace_;
  std::map<Route, std::unique_ptr<Plan>> plans_;
  std::map<Route, Chooser> choosers_;  ///< By the names as they were asked for.
  Count changes_ = 0;
};

}  // namespace warmsolve::solvers::WS_TYPE
