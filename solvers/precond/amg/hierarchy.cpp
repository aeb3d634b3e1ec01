#include "solvers/precond/amg/hierarchy.hpp"

#include <cmath>

#include "solvers/matrix/rearrange.hpp"
#include "solvers/matrix/spectrum.hpp"
#include "solvers/precond/amg/coarsening.hpp"
#include "solvers/precond/amg/coarsest.hpp"
#include "solvers/precond/amg/modes.hpp"
#include "solvers/precond/amg/values.hpp"
#include "solvers/precond/block_size.hpp"
#include "solvers/ranks/exchange.hpp"

namespace warmsolve::solvers::WS_FIELD {
namespace {

/// The reciprocal roots of the Chebyshev polynomial on the part of the spectrum that coarser levels miss. It
/// still damps an eigenvalue 18% above the estimate.
std::vector<double> chebyshev_weights(int sweeps, double largest_eigenvalue) {
  const double high = 1.03 * largest_eigenvalue;
  std::vector<double> weights = chebyshev_roots(sweeps, 0.15 * high, high);
  for (double& weight : weights) weight = 1 / weight;
  return weights;
}

/// Systems of equations and wide stencils coarsen fast, and leave more of the spectrum to the smoother.
int default_sweeps(const Level& level) {
  return level.block_size > 1 || level.entries > 48 * level.all_rows ? 2 : 1;
}

/// Whether a folded level costs less: it reads A once less, but AP twice in place of P.
bool folding_pays(const Queue& queue, const Level& level, const Coarsening& next) {
  // These cannot be stacked.
  if (level.matrix.border || level.matrix.cuts ||
      (level.matrix.tile > 1) != has_tiles(queue, next.restriction))
    return false;
  const Count two_launches = 12 * queue.width();  // In entries read.
  // A folded level loses its stencils, which make short rows much cheaper for one column.
  const bool is_quick = level.matrix.stencils && level.entries <= Count{kBatch} * level.rows;
  const Count saved = two_launches + (is_quick ? 0 : level.entries);
  return 2 * (next.ap.values.size() - next.prolongation.values.size()) < saved;
}

/// Makes the transfers those of a folded level: P̃ = P - w D⁻¹AP, on the pattern of AP.
void fold(Queue& queue, const Grid& grid, double weight, Transposition& order, Coarsening& next) {
  change_values(queue, next.ap,
                [p = next.prolongation.view(), scale = grid.scale, step = weight * grid.sign] WS_KERNEL(
                    Index i, Index j, Scalar value) {
                  return value_at(p, i, j) - step * (scale[i] * value * scale[i]);
                });
  next.prolongation = std::move(next.ap);
  next.restriction = {};
  if (order.pattern.rows == 0) order = transpose(queue, next.prolongation);
  next.restriction = adjoint(queue, next.prolongation, order);
}

Buffer<double> finest_scale(Queue& queue, const Analysis& analysis) {
  return tabulate<double>(
      queue, analysis.diagonal.size(),
      [diagonal = analysis.diagonal.data(), fixed = analysis.fixed.data()] WS_KERNEL(Index i) {
        return fixed[i] || diagonal[i] == 0 ? 0 : 1 / std::sqrt(magnitude(diagonal[i]));
      });
}

/// A diagonal no larger than `noise` belongs to a null vector or an empty column, and is taken out.
Buffer<double> coarse_scale(Queue& queue, const Csr& matrix, double sign, double noise) {
  return tabulate<double>(queue, matrix.scalar_rows(), [=, a = matrix.view()] WS_KERNEL(Index i) {
    const double diagonal = sign * real(value_at(a, i, i));
    return diagonal > noise ? 1 / std::sqrt(diagonal) : 0;
  });
}

/// Shrinks the scale of rows whose scaled sum of sizes stands out. Where coefficients jump, a few such rows
/// would set the largest eigenvalue, and so weaken the smoothing of the whole level.
Buffer<double> damp_heavy_rows(Queue& queue, const Csr& matrix, const double* own_scale) {
  constexpr double kUsualSum = 2.2;
  const WithGhosts all(queue, matrix.halo, own_scale);
  Buffer<double> damped(queue, matrix.rows);
  for_each_team(queue, matrix.rows, matrix.row_team(),
                [=, a = matrix.view(), scale = all.data(), damped = damped.data()] WS_KERNEL(
                    Index i, const Team& team) {
                  double sizes = 0;
                  for (Index e = a.begin(i) + team.lane; e < a.end(i); e += team.size)
                    sizes += magnitude(scale[i] * a.values[e] * scale[a.indices[e]]);
                  sizes = team.combine<Add>(sizes);
                  if (team.lane == 0) damped[i] = scale[i] / std::sqrt(std::max(1.0, sizes / kUsualSum));
                });
  return damped;
}

}  // namespace

Level level_of(Queue& queue, const Csr& matrix, int block_size) {
  return {matrix.scalar_rows(), Count{matrix.all_columns()} * matrix.width,
          sum_of_ranks(queue, matrix.values.size()), block_size};
}

bool is_worth_gathering(const SetupRequest& request, const Csr& matrix) {
  if (!matrix.halo) return false;
  // A level of this size takes about as long as a message. No rank's memory may grow by much, though.
  const Count quick = kOnGpu ? 2'000'000 : 50'000;
  const Count affordable = request.matrix.analysis.info.entries / matrix.halo->partition.ranks() / 4;
  const Level sizes = level_of(request.queue, matrix, 1);
  return sizes.all_rows <= largest_inverted(request.queue) || sizes.entries <= std::min(quick, affordable);
}

template <class Work>
Hierarchy build_hierarchy(const SetupRequest& request, Skeleton skeleton) {
  constexpr Precision kPrecision = kPrecisionOf<Work>;
  Queue& queue = request.queue;
  const Csr& finest = request.matrix.csr;
  const double sign = request.matrix.analysis.sign();
  const double zero = request.nullspace != nullptr ? std::max(1e-14, 4 * request.nullspace->defect()) : 0;

  const bool planning = !std::exchange(skeleton.complete, true);
  if (planning) skeleton.blocks = choose_blocks(request);
  const int block_size = skeleton.block_size();
  Csr owned = block_size > 1 ? group_in_blocks(queue, finest, skeleton.blocks) : Csr{};
  Modes modes = finest_modes(request, block_size);
  Hierarchy hierarchy{{}, finest_scale(queue, request.matrix.analysis), {}, std::move(skeleton)};
  Buffer<double> scale;
  bool& relaxing = hierarchy.skeleton.relaxing;
  for (bool first = true;; first = false) {
    Buffer<double>& level_scale = first ? hierarchy.scale : scale;
    const Csr* nodes = first && block_size == 1 ? &finest : &owned;
    std::optional<Partition> gathered;
    if (is_worth_gathering(request, *nodes)) {
      gathered = nodes->halo->partition.regrouped(nodes->height, 1);
      level_scale = gather_array(queue, *gathered, level_scale.data(), 1);
      modes.values = gather_array(queue, *gathered, modes.values.data(), modes.count);
      nodes = &(owned = gather_matrix(queue, *nodes));
    }
    const Alone alone(queue, !nodes->halo);
    const Grid grid{*nodes, modes, level_scale.data(), sign, first};
    const Csr& matrix = first && !gathered ? finest : owned;
    LevelSkeleton& kept = hierarchy.skeleton.level(hierarchy.levels.size());
    Level& level = hierarchy.levels.emplace_back(level_of(queue, matrix, grid.matrix.height));
    level.gathered = std::move(gathered);
    if (level.all_rows <= largest_inverted(queue)) {
      level.matrix = invert_coarsest(queue, grid, zero, kPrecision, kept.matrix);
      level.inverted = true;
      return hierarchy;
    }
    const Csr& source = on_all_ranks(queue, has_tiles(queue, grid.matrix)) ? grid.matrix : matrix;
    if (planning) kept.matrix = request.matrix.slicing_for(source);
    level.matrix = pack(queue, source, kPrecision, {grid.scale, grid.scale, sign}, kept.matrix);
    const double eigenvalue = largest_eigenvalue<Work>(queue, level.matrix);
    level.weights = chebyshev_weights(request.options.amg.sweeps.value_or(default_sweeps(level)), eigenvalue);
    if (first && planning)
      relaxing =
          block_size * modes.count == 1 && request.hints.near_nullspace.empty() && mode_is_wrong(queue, grid);
    if (relaxing) relax_mode(queue, grid, 1.6 / eigenvalue);
    if (planning) kept.coarsening = plan_coarsening(queue, grid, request.options.amg);
    if (!kept.coarsening) return hierarchy;
    Coarsening next = coarsen(queue, grid, *kept.coarsening, 4.0 / 3 / eigenvalue);
    level.folded = folding_pays(queue, level, next);
    if (level.folded) fold(queue, grid, level.weights.back(), kept.folded, next);
    next.ap = {};
    if (level.matrix.cuts) measure_rows(queue, next.restriction);

    Buffer<double> next_scale = coarse_scale(queue, next.matrix, sign, std::max(zero, kCoarseNoise));
    if (next.matrix.height == 1) next_scale = damp_heavy_rows(queue, next.matrix, next_scale.data());
    const Buffer<double> unscale = reciprocals(queue, grid.scale, level.rows);
    level.prolongation =
        pack(queue, next.prolongation, kPrecision, {unscale.data(), next_scale.data()}, kept.prolongation);
    level.restriction =
        pack(queue, next.restriction, kPrecision, {next_scale.data(), unscale.data()}, kept.restriction);
    if (level.folded) level.restriction = stack(queue, level.restriction, level.matrix);
    if (level.folded && level.weights.size() == 1) level.matrix = {};
    owned = std::move(next.matrix);
    modes = std::move(next.modes);
    scale = std::move(next_scale);
  }
}

template Hierarchy build_hierarchy<Narrow>(const SetupRequest&, Skeleton);
template Hierarchy build_hierarchy<Scalar>(const SetupRequest&, Skeleton);

}  // namespace warmsolve::solvers::WS_FIELD
