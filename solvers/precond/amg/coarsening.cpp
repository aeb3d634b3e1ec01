#include "solvers/precond/amg/coarsening.hpp"

#include <cmath>

namespace warmsolve::solvers::WS_FIELD {
namespace {

/// Plans R A P. If `bounded`, gives up before the work or the result would far outgrow A.
bool plan_galerkin(Queue& queue, const Pattern& a, bool bounded, CoarseningPlan& plan) {
  const Pattern& p = plan.smoothing.pattern;
  const auto all_entries = [&](const Pattern& pattern) {
    return static_cast<double>(sum_of_ranks(queue, pattern.entries()));
  };
  const double size = bounded ? all_entries(a) + 1e5 : HUGE_VAL;
  std::optional<ProductPlan> ap = plan_product(queue, a, p, 16 * size);
  if (!ap) return false;
  Transposition r = transpose(queue, p);
  if (!a.hubs.empty()) measure_rows(queue, r.pattern);
  std::optional<ProductPlan> rap = plan_product(queue, r.pattern, ap->pattern, 40 * size);
  if (!rap || all_entries(rap->pattern) > 2 * size) return false;
  plan.restriction = std::move(r);
  plan.ap = std::move(*ap);
  plan.rap = std::move(*rap);
  return true;
}

}  // namespace

std::shared_ptr<const CoarseningPlan> plan_coarsening(Queue& queue, const Grid& grid,
                                                      const AmgOptions& options) {
  const Strength strength = measure_strength(queue, grid, options.strength_threshold);
  auto plan = std::make_shared<CoarseningPlan>();
  plan->aggregates = aggregate(queue, grid.matrix, strength);
  const Aggregates& aggregates = plan->aggregates;
  if (aggregates.all == 0 || static_cast<double>(aggregates.all) > 0.8 * grid.matrix.all_columns())
    return nullptr;
  plan->nodes = sort_into_groups(queue, aggregates.of_item.data(), grid.matrix.rows, aggregates.count);
  for (bool smoothed = true;; smoothed = false) {
    plan->smoothing = plan_smoothing(queue, grid, strength, aggregates, smoothed);
    if (plan_galerkin(queue, grid.matrix, smoothed, *plan)) return plan;
  }
}

Coarsening coarsen(Queue& queue, const Grid& grid, const CoarseningPlan& plan, double omega) {
  CoarseBasis basis = orthonormalise_modes(queue, grid, plan.nodes, plan.aggregates.halo);
  Prolongators p = prolongators(queue, grid, plan.aggregates, plan.smoothing, basis, omega,
                                plan.ap.spare_pieces.total > 0);
  Csr r = adjoint(queue, p.left ? *p.left : p.right, plan.restriction);
  p.left.reset();
  Csr ap = product(queue, grid.asymmetry != nullptr ? grid.asymmetry->matrix : grid.matrix, p.right, plan.ap);
  Csr coarse = product(queue, r, ap, plan.rap);
  return {std::move(p.right), std::move(r), std::move(ap), std::move(coarse), std::move(basis.modes)};
}

Buffer<double> reciprocals(Queue& queue, const double* scale, Index n) {
  return tabulate<double>(queue, n, [=] WS_KERNEL(Index i) { return scale[i] == 0 ? 0 : 1 / scale[i]; });
}

}  // namespace warmsolve::solvers::WS_FIELD
