#include "solvers/precond/amg/modes.hpp"

#include <cmath>

#include "solvers/precond/block_size.hpp"

namespace warmsolve::solvers::WS_FIELD {
namespace {

/// Translations, then a rotation in each plane. With 6 unknowns a node (shells and beams), the last three are
/// the node's own rotations.
Modes rigid_body_modes(Queue& queue, const Hints& hints, int block_size) {
  const int axes = hints.axes;
  const int count = axes == 2 ? 3 : 6;
  const Count nodes = hints.nodes();
  const double* position = hints.coordinates.data();
  const Sums<3> origin =
      total<Sums<3>>(queue, sum_before(queue, nodes) == 0 ? axes : 0, [=] WS_KERNEL(Index axis) {
        Sums<3> one{};
        one.values[axis] = position[axis * nodes];
        return one;
      });
  return {count, tabulate<Scalar>(queue, nodes * block_size * count, [=] WS_KERNEL(Count k) -> Scalar {
            const auto mode = static_cast<int>(k % count);
            const auto unknown = static_cast<int>(k / count % block_size);
            const Count node = k / count / block_size;
            if (mode < axes || unknown >= axes) return mode == unknown;
            const int from = axes == 2 ? 0 : (mode + 1) % 3;
            const int to = (from + 1) % axes;
            // About node 0, since a distant origin would make rotations look like translations.
            if (unknown == from) return origin[to] - position[to * nodes + node];
            return unknown == to ? position[from * nodes + node] - origin[from] : 0;
          })};
}

Modes given_modes(Queue& queue, const SharedBuffer<Scalar>& vectors, Index n) {
  const auto count = static_cast<int>(vectors.size() / n);
  return {count, tabulate<Scalar>(queue, vectors.size(), [=, given = vectors.data()] WS_KERNEL(Count k) {
            return given[k % count * n + k / count];
          })};
}

Modes constant_modes(Queue& queue, Index n, int count) {
  return {count, tabulate<Scalar>(queue, Count{n} * count, [=] WS_KERNEL(Count k) {
            return count == 1 || k / count % count == k % count;
          })};
}

bool has_rigid_body_modes(const Hints& hints, Count block_size) {
  return hints.nodes() > 0 && hints.axes > 1 &&
         (block_size == hints.axes || (block_size == 6 && hints.axes == 3));
}

/// use(i, (A x)_i) for each row.
template <class Use>
void with_product(Queue& queue, const Csr& matrix, const Scalar* own_x, Use use) {
  const WithGhosts all(queue, matrix.halo, own_x);
  for_each_team(queue, matrix.rows, matrix.row_team(8),
                [=, a = matrix.view(), x = all.data()] WS_KERNEL(Index i, const Team& team) {
                  const Scalar product = a.row_times(i, x, team);
                  if (team.lane == 0) use(i, product);
                });
}

/// The terms of Bᴴ D⁻¹AB, or of BᴴAB if `scale` is null.
Buffer<double> energies(Queue& queue, const Csr& matrix, const Scalar* mode, const double* scale) {
  Buffer<double> terms(queue, matrix.rows);
  with_product(queue, matrix, mode, [=, terms = terms.data()] WS_KERNEL(Index i, Scalar product) {
    terms[i] = real_dot(mode[i], scale != nullptr ? scale[i] * product * scale[i] : product);
  });
  return terms;
}

/// BᴴAB / BᵀDB
double rayleigh_quotient(Queue& queue, const Grid& grid, const Scalar* mode) {
  const Buffer<double> terms = energies(queue, grid.matrix, mode, nullptr);
  const auto sums = total<Sums<2>>(
      queue, grid.matrix.rows, [=, terms = terms.data(), scale = grid.scale] WS_KERNEL(Index i) {
        return scale[i] == 0 ? Sums<2>{} : Sums<2>{terms[i], squared(mode[i] / scale[i])};
      });
  return magnitude(sums[0]) / sums[1];
}

}  // namespace

bool mode_is_wrong(Queue& queue, const Grid& grid) {
  const Scalar* mode = grid.modes.values.data();
  const Buffer<double> terms = energies(queue, grid.matrix, mode, grid.scale);
  const double negative_rows =
      sum(queue, grid.matrix.rows, [=, terms = terms.data(), sign = grid.sign] WS_KERNEL(Index i) {
        return sign * terms[i] < -1e-4 * squared(mode[i]);
      });
  return negative_rows > 0.1 * grid.matrix.all_columns();
}

void relax_mode(Queue& queue, const Grid& grid, double weight) {
  const Index n = grid.matrix.rows;
  Scalar* mode = grid.modes.values.data();
  const auto spare = tabulate<Scalar>(queue, n, [scale = grid.scale] WS_KERNEL(Index i) { return scale[i]; });
  // Where the rescaling made the diagonal what it is, undoing that gives the mode at once.
  if (grid.finest) {
    const double given = rayleigh_quotient(queue, grid, mode);
    if (rayleigh_quotient(queue, grid, spare.data()) < given) queue.copy(mode, spare.data(), spare.bytes());
  }
  constexpr int kSweeps = 40;  // Even, so that the last lands in `mode`.
  for (int sweep = 0; sweep < kSweeps; ++sweep) {
    const Scalar* from = sweep % 2 == 0 ? mode : spare.data();
    Scalar* to = sweep % 2 == 0 ? spare.data() : mode;
    with_product(queue, grid.matrix, from,
                 [=, scale = grid.scale, step = weight * grid.sign] WS_KERNEL(Index i, Scalar product) {
                   to[i] = from[i] - step * scale[i] * product * scale[i];
                 });
  }
}

bool has_only_constant_modes(const SetupRequest& request) {
  const Hints& hints = request.hints;
  return hints.near_nullspace.empty() && hints.nullspace.empty() &&
         (hints.nodes() == 0 || !has_rigid_body_modes(hints, choose_block_size(request)));
}

Modes finest_modes(const SetupRequest& request, int block_size) {
  Queue& queue = request.queue;
  const Hints& hints = request.hints;
  const Index n = request.matrix.rows();
  Modes modes;
  if (!hints.near_nullspace.empty()) {
    modes = given_modes(queue, hints.near_nullspace, n);
  } else if (has_rigid_body_modes(hints, block_size)) {
    modes = rigid_body_modes(queue, hints, block_size);
  } else if (hints.nullspace.size() >= Count{n} * block_size) {
    modes = given_modes(queue, hints.nullspace, n);
  } else {
    modes = constant_modes(queue, n, block_size);
  }
  if (request.matrix.analysis.info.fixed_rows > 0) {
    for_each(queue, modes.values.size(),
             [values = modes.values.data(), count = modes.count,
              fixed = request.matrix.analysis.fixed.data()] WS_KERNEL(Count k) {
               if (fixed[k / count]) values[k] = 0;
             });
  }
  return modes;
}

}  // namespace warmsolve::solvers::WS_FIELD
