#include "solvers/precond/amg/hierarchy.hpp"

#include <cmath>
#include <numbers>
#include <optional>

#include "solvers/matrix/algebra.hpp"
#include "solvers/precond/amg/coarsest.hpp"
#include "solvers/precond/amg/modes.hpp"
#include "solvers/precond/amg/prolongator.hpp"
#include "solvers/precond/amg/spectrum.hpp"

namespace warmsolve::solvers::WS_DEVICE {
namespace {

struct Coarsening {
  Csr prolongation;
  Csr restriction;
  Csr ap;
  Csr matrix;
  Modes modes;
};

/// Pᵀ A P. If `bounded`, gives up before the work or the result would far outgrow A.
std::optional<Coarsening> galerkin(Queue& queue, const Csr& a, Csr p, bool bounded) {
  const double size = static_cast<double>(a.entries()) + 1e5;
  if (bounded && count_products(queue, a, p) > 16 * size) return std::nullopt;
  Csr ap = product(queue, a, p);
  Csr r = transpose(queue, p);
  if (bounded && count_products(queue, r, ap) > 40 * size) return std::nullopt;
  Csr coarse = product(queue, r, ap);
  if (bounded && coarse.entries() > 2 * size) return std::nullopt;
  return Coarsening{std::move(p), std::move(r), std::move(ap), std::move(coarse)};
}

/// Nothing where no node needs a coarse correction, or the coarse level would be nearly as large.
std::optional<Coarsening> coarsen(Queue& queue, const Grid& grid, const AmgOptions& options,
                                  double largest_eigenvalue) {
  const Strength strength = measure_strength(queue, grid, options.strength_threshold);
  const Aggregates aggregates = aggregate(queue, grid.matrix, strength);
  if (aggregates.count == 0 || aggregates.count > 0.8 * grid.matrix.rows) return std::nullopt;
  CoarseBasis basis = orthonormalise_modes(queue, grid, aggregates);
  const double omega = 4.0 / 3 / largest_eigenvalue;
  std::optional<Coarsening> coarsening;
  for (bool smoothed = true; !coarsening; smoothed = false) {
    coarsening = galerkin(queue, grid.matrix,
                          prolongator(queue, grid, strength, aggregates, basis, omega, smoothed), smoothed);
  }
  coarsening->modes = std::move(basis.modes);
  return coarsening;
}

/// The reciprocal roots of the Chebyshev polynomial on the part of the spectrum that coarser levels miss. It
/// still damps an eigenvalue 18% above the estimate.
std::vector<double> chebyshev_weights(int sweeps, double largest_eigenvalue) {
  const double high = 1.03 * largest_eigenvalue;
  const double low = 0.15 * high;
  std::vector<double> weights;
  weights.reserve(sweeps);
  for (int k = 0; k < sweeps; ++k) {
    weights.push_back(2 / (high + low + (high - low) * std::cos(std::numbers::pi * (k + 0.5) / sweeps)));
  }
  return weights;
}

/// Systems of equations and wide stencils coarsen fast, and leave more of the spectrum to the smoother.
int default_sweeps(const Level& level) {
  return level.block_size > 1 || level.entries > Count{48} * level.rows ? 2 : 1;
}

/// Whether a folded level costs less: it reads A once less, but AP twice in place of P.
bool folding_pays(const Queue& queue, const Level& level, const Coarsening& next) {
  const Count two_launches = 12 * queue.width();  // In entries read.
  return 2 * (next.ap.values.size() - next.prolongation.values.size()) < level.entries + two_launches;
}

/// Makes the transfers those of a folded level: P̃ = P - w D⁻¹AP, on the pattern of AP.
void fold(Queue& queue, const Grid& grid, double weight, Coarsening& next) {
  for_each_team(queue, next.ap.rows, {lanes_for(next.ap.mean_length() * next.ap.height * next.ap.width / 4)},
                [p = next.prolongation.view(), ap = next.ap.view(), scale = grid.scale,
                 step = weight * grid.sign] WS_KERNEL(Index node, const Team& team) {
                  const int area = p.height * p.width;
                  for (Index k = team.lane; k < ap.length(node) * area; k += team.size) {
                    const Index entry = ap.begin(node) + k / area;
                    const Index own = p.find(node, ap.indices[entry]);
                    const Scalar s = scale[node * p.height + k % area / p.width];
                    Scalar& value = ap.block(entry)[k % area];
                    value = (own < 0 ? 0 : p.block(own)[k % area]) - step * (s * value * s);
                  }
                });
  next.prolongation = std::move(next.ap);
  next.restriction = {};
  next.restriction = transpose(queue, next.prolongation);
}

Buffer<Scalar> finest_scale(Queue& queue, const Analysis& analysis) {
  return tabulate<Scalar>(
      queue, analysis.diagonal.size(),
      [diagonal = analysis.diagonal.data(), fixed = analysis.fixed.data()] WS_KERNEL(Index i) {
        return fixed[i] || diagonal[i] == 0 ? 0 : 1 / std::sqrt(std::abs(diagonal[i]));
      });
}

/// Coarse bases are orthonormal under the finest diagonal, so rounding leaves about ε in any coarse entry.
/// A diagonal no larger than `noise` belongs to a null vector or an empty column, and is taken out.
Buffer<Scalar> coarse_scale(Queue& queue, const Csr& matrix, double sign, double noise) {
  return tabulate<Scalar>(queue, matrix.scalar_rows(), [=, a = matrix.view()] WS_KERNEL(Index i) {
    const Index entry = a.find(i / a.height, i / a.height);
    const Scalar diagonal = entry < 0 ? 0 : sign * a.block(entry)[i % a.height * (a.width + 1)];
    return diagonal > noise ? 1 / std::sqrt(diagonal) : 0;
  });
}

/// Shrinks the scale of rows whose scaled sum of sizes stands out. Where coefficients jump, a few such rows
/// would set the largest eigenvalue, and so weaken the smoothing of the whole level.
Buffer<Scalar> damp_heavy_rows(Queue& queue, const Csr& matrix, const Scalar* scale) {
  constexpr double kUsualSum = 2.2;
  Buffer<Scalar> damped(queue, matrix.rows);
  for_each_team(queue, matrix.rows, matrix.row_team(),
                [=, a = matrix.view(), damped = damped.data()] WS_KERNEL(Index i, const Team& team) {
                  double sizes = 0;
                  for (Index e = a.begin(i) + team.lane; e < a.end(i); e += team.size)
                    sizes += std::abs(scale[i] * a.values[e] * scale[a.indices[e]]);
                  sizes = team.combine<Add>(sizes);
                  if (team.lane == 0) damped[i] = scale[i] / std::sqrt(std::max(1.0, sizes / kUsualSum));
                });
  return damped;
}

Buffer<Scalar> reciprocals(Queue& queue, const Scalar* scale, Index n) {
  return tabulate<Scalar>(queue, n, [=] WS_KERNEL(Index i) { return scale[i] == 0 ? 0 : 1 / scale[i]; });
}

}  // namespace

template <class Work>
Hierarchy build_hierarchy(const SetupRequest& request) {
  constexpr Precision kPrecision = sizeof(Work) < sizeof(Scalar) ? Precision::single : Precision::full;
  Queue& queue = request.queue;
  const Csr& finest = request.matrix.csr;
  const double sign = request.matrix.analysis.sign();
  const double zero = request.nullspace != nullptr ? std::max(1e-14, 4 * request.nullspace->defect()) : 0;

  const int block_size = choose_block_size(request);
  Csr owned = block_size > 1 ? group_in_blocks(queue, finest, block_size) : Csr{};
  Modes modes = finest_modes(request, block_size);
  Hierarchy hierarchy{{}, finest_scale(queue, request.matrix.analysis)};
  Buffer<Scalar> scale;
  bool relaxing = false;
  for (bool first = true;; first = false) {
    const Grid grid{first && block_size == 1 ? finest : owned, modes,
                    first ? hierarchy.scale.data() : scale.data(), sign, first};
    const Csr& matrix = first ? finest : owned;
    Level& level =
        hierarchy.levels.emplace_back(Level{matrix.scalar_rows(), matrix.values.size(), grid.matrix.height});
    if (level.rows <= largest_inverted(queue)) {
      level.matrix = invert_coarsest(queue, grid, zero, kPrecision);
      level.inverted = true;
      return hierarchy;
    }
    level.matrix = pack(queue, grid.matrix.width % kLongRun == 0 ? grid.matrix : matrix, kPrecision,
                        {grid.scale, grid.scale, sign});
    const double eigenvalue = largest_eigenvalue<Work>(queue, level.matrix);
    level.weights = chebyshev_weights(request.options.amg.sweeps.value_or(default_sweeps(level)), eigenvalue);
    if (first)
      relaxing =
          block_size * modes.count == 1 && request.hints.near_nullspace.empty() && mode_is_wrong(queue, grid);
    if (relaxing) relax_mode(queue, grid, 1.6 / eigenvalue);
    std::optional<Coarsening> next = coarsen(queue, grid, request.options.amg, eigenvalue);
    if (!next) return hierarchy;
    level.folded = folding_pays(queue, level, *next);
    if (level.folded) fold(queue, grid, level.weights.back(), *next);
    next->ap = {};

    Buffer<Scalar> next_scale = coarse_scale(queue, next->matrix, sign, std::max(zero, 1e-16));
    if (next->matrix.height == 1) next_scale = damp_heavy_rows(queue, next->matrix, next_scale.data());
    const Buffer<Scalar> unscale = reciprocals(queue, grid.scale, level.rows);
    level.prolongation = pack(queue, next->prolongation, kPrecision, {unscale.data(), next_scale.data()});
    level.restriction = pack(queue, next->restriction, kPrecision, {next_scale.data(), unscale.data()});
    if (level.folded) level.restriction = stack(queue, level.restriction, level.matrix);
    if (level.folded && level.weights.size() == 1) level.matrix = {};
    owned = std::move(next->matrix);
    modes = std::move(next->modes);
    scale = std::move(next_scale);
  }
}

template Hierarchy build_hierarchy<float>(const SetupRequest&);
template Hierarchy build_hierarchy<Scalar>(const SetupRequest&);

}  // namespace warmsolve::solvers::WS_DEVICE
