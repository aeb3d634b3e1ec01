// The hierarchy of a matrix that is not Hermitian, by Petrov-Galerkin smoothed aggregation. Aggregates follow
// the Hermitian part. P is smoothed with A and Rᴴ with Aᴴ, which keeps the coarse operators upwind.

#include "solvers/matrix/rearrange.hpp"
#include "solvers/precond/amg/balance.hpp"
#include "solvers/precond/amg/coarsening.hpp"
#include "solvers/precond/amg/coarsest.hpp"
#include "solvers/precond/amg/hermitian_part.hpp"
#include "solvers/precond/amg/hierarchy.hpp"
#include "solvers/precond/amg/modes.hpp"
#include "solvers/precond/amg/values.hpp"
#include "solvers/precond/block_size.hpp"
#include "solvers/ranks/exchange.hpp"

namespace warmsolve::solvers::WS_FIELD {
namespace {

constexpr int kDefaultSweeps = 2;
/// Times the rows' own Jacobi weights. Coarse stencils are wider, and have a shorter spectrum.
constexpr double kFinestWeight = 1;
constexpr double kCoarseWeight = 1.14;

/// The transfers' Jacobi weight, as a share of the sweeps'. Where the constants are far from the null space,
/// a full step would all but cancel them in P and in R, and leave a coarse matrix that is nearly singular.
double transfer_share(const SetupRequest& request) {
  const double roughness = has_only_constant_modes(request) ? request.matrix.analysis.mean_row_sum : 0;
  return 0.94 * std::clamp(1.15 - 5 * roughness, 0.5, 1.0);
}

/// One level's equations, which are changed in place.
struct Equations {
  Csr matrix;
  Modes modes;
  Buffer<Field> field;                ///< For each unknown. Empty if there is only one.
  std::optional<Partition> gathered;  ///< As in Level.
  Links links;
  Buffer<Scalar> diagonal;
  Buffer<Scalar> factor;  ///< What each row has been multiplied by.

  [[nodiscard]] const Field* fields() const { return field.empty() ? nullptr : field.data(); }
  [[nodiscard]] bool scalar() const { return matrix.height * modes.count == 1; }
  [[nodiscard]] Flows flows(Queue& queue) const {
    return {queue, matrix, links, diagonal.data(), modes.values.data()};
  }
};

/// A diagonal entry no larger than `noise` takes its unknown out.
Equations equations_of(const SetupRequest& request, Csr matrix, Modes modes, Buffer<Field> field,
                       double noise, Links& links) {
  Queue& queue = request.queue;
  std::optional<Partition> gathered;
  if (is_worth_gathering(request, matrix)) {
    gathered = matrix.halo->partition.regrouped(matrix.height, 1);
    modes.values = gather_array(queue, *gathered, modes.values.data(), modes.count);
    if (!field.empty()) field = gather_array(queue, *gathered, field.data(), 1);
    matrix = gather_matrix(queue, matrix);
  }
  const Alone alone(queue, !matrix.halo);
  Equations equations{std::move(matrix), std::move(modes), std::move(field), std::move(gathered)};
  const Index n = equations.matrix.scalar_rows();
  pair_links(queue, equations.matrix, equations.fields(), links);
  equations.links = links;
  equations.factor = Buffer<Scalar>(queue, n);
  equations.diagonal = tabulate<Scalar>(
      queue, n, [=, a = equations.matrix.view(), factor = equations.factor.data()] WS_KERNEL(Index i) {
        factor[i] = 1;
        const Scalar value = value_at(a, i, i);
        return magnitude(value) > noise ? value : 0;
      });
  return equations;
}

template <class Weight>
void weigh_rows(Queue& queue, Equations& equations, const Buffer<Weight>& weights) {
  const Weight* weight = weights.data();
  change_values(queue, equations.matrix,
                [=] WS_KERNEL(Index i, Index, Scalar value) { return weight[i] * value; });
  for_each(queue, weights.size(),
           [=, diagonal = equations.diagonal.data(), factor = equations.factor.data()] WS_KERNEL(Index i) {
             diagonal[i] *= weight[i];
             factor[i] *= weight[i];
           });
}

/// What turns each row to a positive diagonal.
Buffer<Scalar> turns_of(Queue& queue, const Equations& equations) {
  return tabulate<Scalar>(
      queue, equations.diagonal.size(),
      [diagonal = equations.diagonal.data()] WS_KERNEL(Index i) { return conj(phase_of(diagonal[i])); });
}

/// sign * unit * A, without the rows and columns of fixed unknowns.
Csr free_part(Queue& queue, const Operator& matrix) {
  Csr part = on_pattern(queue, matrix.csr);
  queue.copy(part.values.data(), matrix.csr.values.data(), part.values.bytes());
  const Analysis& analysis = matrix.analysis;
  const WithGhosts all_fixed(queue, part.halo, analysis.fixed.data());
  change_values(queue, part,
                [fixed = all_fixed.data(), factor = analysis.sign() * analysis.unit] WS_KERNEL(
                    Index i, Index j, Scalar value) { return fixed[i] || fixed[j] ? 0 : factor * value; });
  return part;
}

/// With several `fields`, each is coarsened by itself. Otherwise a node's unknowns stay together.
Equations finest_equations(const SetupRequest& request, Skeleton& skeleton) {
  Queue& queue = request.queue;
  const int fields = skeleton.fields;
  const int block_size = skeleton.block_size();
  Csr matrix = free_part(queue, request.matrix);
  if (block_size > 1) matrix = group_in_blocks(queue, matrix, skeleton.blocks);
  Buffer<Field> field;
  if (fields > 1)
    field = tabulate<Field>(queue, matrix.rows, [=, first = matrix.numbering().first] WS_KERNEL(Index i) {
      return (first + i) % fields;
    });
  return equations_of(request, std::move(matrix), finest_modes(request, block_size), std::move(field), 0,
                      skeleton.level(0).links);
}

/// Returns whether the rows' sizes were out of balance, so that coarser levels must go on with it.
bool balance_finest(Queue& queue, Equations& equations) {
  const Alone alone(queue, !equations.matrix.halo);
  const Imbalance imbalance =
      equations.scalar() ? find_imbalance(queue, equations.flows(queue)) : Imbalance{!kComplex, false};
  if (imbalance.phases) weigh_rows(queue, equations, turns_of(queue, equations));
  if (imbalance.sizes) weigh_rows(queue, equations, symmetrising_weights(queue, equations.flows(queue)));
  return imbalance.sizes;
}

Buffer<Field> coarse_fields(Queue& queue, const Equations& fine, const Aggregates& aggregates) {
  if (fine.field.empty()) return {};
  const auto words = filled<Index>(queue, aggregates.count, 0);
  for_each(queue, fine.matrix.rows,
           [field = fine.field.data(), aggregate = aggregates.of_item.data(),
            words = words.data()] WS_KERNEL(Index i) {
             if (aggregate[i] != kNoAggregate) atomic_store(words + aggregate[i], field[i]);
           });
  return converted<Field>(queue, words);
}

/// What a level keeps of its transfers until the next one knows its scaling.
struct PendingTransfers {
  Csr prolongation;
  Csr restriction;
  Buffer<double> unscale;
  Buffer<Scalar> turns;
};

/// `factor` is what the coarse rows were multiplied by, and `scale` scales both their rows and their columns.
void pack_transfers(Queue& queue, PendingTransfers transfers, const Scalar* factor, const double* scale,
                    Precision precision, LevelSkeleton& kept, Level& level) {
  const Alone alone(queue, !transfers.restriction.halo);
  const WithGhosts turns(queue, transfers.restriction.halo, transfers.turns.data(),
                         transfers.restriction.width);
  change_values(queue, transfers.restriction,
                [=, turn = turns.data()] WS_KERNEL(Index i, Index j, Scalar value) {
                  return factor[i] * value * conj(turn[j]);
                });
  level.prolongation =
      pack(queue, transfers.prolongation, precision, {transfers.unscale.data(), scale}, kept.prolongation);
  level.restriction =
      pack(queue, transfers.restriction, precision, {scale, transfers.unscale.data()}, kept.restriction);
}

}  // namespace

Hierarchy build_nonsymmetric_hierarchy(const SetupRequest& request, Skeleton skeleton, Precision precision) {
  Queue& queue = request.queue;
  const bool planning = !std::exchange(skeleton.complete, true);
  if (planning && has_only_constant_modes(request)) skeleton.fields = count_fields(request);
  if (planning && skeleton.fields == 1) skeleton.blocks = choose_blocks(request);
  const int fields = skeleton.fields;
  Equations equations = finest_equations(request, skeleton);
  const bool balancing = balance_finest(queue, equations);
  Hierarchy hierarchy{.skeleton = std::move(skeleton)};
  PendingTransfers above;
  for (std::size_t depth = 0;; ++depth) {
    const bool first = depth == 0;
    const Alone alone(queue, !equations.matrix.halo);
    LevelSkeleton& kept = hierarchy.skeleton.level(depth);
    if (balancing) weigh_rows(queue, equations, conserving_weights(queue, equations.flows(queue)));
    const Csr& matrix = equations.matrix;
    const Index n = matrix.scalar_rows();
    HermitianPart parts =
        hermitian_part(queue, matrix, equations.links, equations.diagonal.data(), equations.modes);
    const double* scale = parts.scale.data();
    const double weight = first ? kFinestWeight : kCoarseWeight;
    Level level = level_of(queue, matrix, first && fields > 1 ? fields : matrix.height);
    level.gathered = equations.gathered;
    const bool inverted = level.inverted = level.all_rows <= largest_inverted(queue);
    std::optional<Coarsening> next;
    if (!inverted) {
      const Asymmetry asymmetry{matrix, parts.forward.data(), parts.backward.data()};
      const Grid grid{parts.hermitian, equations.modes, scale, 1, first, &asymmetry};
      if (planning) kept.coarsening = plan_coarsening(queue, grid, request.options.amg);
      if (kept.coarsening) next = coarsen(queue, grid, *kept.coarsening, transfer_share(request) * weight);
    }

    // The coarse equations sum the rows as they were. The smoother needs them turned.
    Buffer<Scalar> turns = turns_of(queue, equations);
    weigh_rows(queue, equations, turns);
    const Scalar* factor = equations.factor.data();
    if (first) {
      hierarchy.row_scale =
          tabulate<Scalar>(queue, n, [=] WS_KERNEL(Index i) { return scale[i] * factor[i]; });
      hierarchy.scale = converted<double>(queue, parts.scale);
    } else {
      pack_transfers(queue, std::move(above), factor + level.first_owned(), scale + level.first_owned(),
                     precision, hierarchy.skeleton.level(depth - 1), hierarchy.levels.back());
    }
    if (inverted) {
      level.matrix =
          invert_nonsymmetric(queue, {matrix, equations.modes, scale, 1, first}, precision, kept.matrix);
    } else {
      if (planning) kept.matrix = request.matrix.slicing_for(matrix);
      level.matrix = pack(queue, matrix, precision, {scale, scale}, kept.matrix);
      level.weights.assign(request.options.amg.sweeps.value_or(kDefaultSweeps), weight);
    }
    hierarchy.levels.push_back(std::move(level));
    if (!next) return hierarchy;
    above = {std::move(next->prolongation), std::move(next->restriction), reciprocals(queue, scale, n),
             std::move(turns)};
    equations = equations_of(request, std::move(next->matrix), std::move(next->modes),
                             coarse_fields(queue, equations, kept.coarsening->aggregates), kCoarseNoise,
                             hierarchy.skeleton.level(depth + 1).links);
  }
}

}  // namespace warmsolve::solvers::WS_FIELD
