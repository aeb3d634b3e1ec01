#include "solvers/precond/amg/coarsening.hpp"

#include "solvers/matrix/algebra.hpp"
#include "solvers/precond/amg/prolongator.hpp"

namespace warmsolve::solvers::WS_FIELD {
namespace {

/// R A P. If `bounded`, gives up before the work or the result would far outgrow A.
std::optional<Coarsening> galerkin(Queue& queue, const Csr& a, Prolongators transfers, bool bounded) {
  Csr& p = transfers.right;
  const double size = static_cast<double>(a.entries()) + 1e5;
  if (bounded && count_products(queue, a, p) > 16 * size) return std::nullopt;
  Csr ap = product(queue, a, p);
  Csr r = adjoint(queue, transfers.left ? *transfers.left : p);
  transfers.left.reset();
  if (bounded && count_products(queue, r, ap) > 40 * size) return std::nullopt;
  Csr coarse = product(queue, r, ap);
  if (bounded && coarse.entries() > 2 * size) return std::nullopt;
  return Coarsening{std::move(p), std::move(r), std::move(ap), std::move(coarse)};
}

}  // namespace

std::optional<Coarsening> coarsen(Queue& queue, const Grid& grid, const AmgOptions& options, double omega) {
  const Strength strength = measure_strength(queue, grid, options.strength_threshold);
  Aggregates aggregates = aggregate(queue, grid.matrix, strength);
  if (aggregates.count == 0 || aggregates.count > 0.8 * grid.matrix.rows) return std::nullopt;
  CoarseBasis basis = orthonormalise_modes(queue, grid, aggregates);
  const Csr& a = grid.asymmetry != nullptr ? grid.asymmetry->matrix : grid.matrix;
  std::optional<Coarsening> coarsening;
  for (bool smoothed = true; !coarsening; smoothed = false) {
    coarsening =
        galerkin(queue, a, prolongators(queue, grid, strength, aggregates, basis, omega, smoothed), smoothed);
  }
  coarsening->modes = std::move(basis.modes);
  coarsening->aggregates = std::move(aggregates);
  return coarsening;
}

Buffer<double> reciprocals(Queue& queue, const double* scale, Index n) {
  return tabulate<double>(queue, n, [=] WS_KERNEL(Index i) { return scale[i] == 0 ? 0 : 1 / scale[i]; });
}

}  // namespace warmsolve::solvers::WS_FIELD
