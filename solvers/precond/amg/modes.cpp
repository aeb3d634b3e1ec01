#include "solvers/precond/amg/modes.hpp"

#include <array>
#include <cmath>

#include "solvers/text.hpp"

namespace warmsolve::solvers::WS_DEVICE {
namespace {

/// Whether the node's rows are made of the same, full blocks, as a finite-element code stores them.
WS_KERNEL bool has_full_blocks(const CsrView& a, Index first_row, int size) {
  const Index length = a.length(first_row);
  for (int row = 0; row < size; ++row) {
    if (a.length(first_row + row) != length || length % size != 0) return false;
  }
  const Index* first = a.indices + a.begin(first_row);
  const Index* last = a.indices + a.begin(first_row + size - 1);
  for (Index k = 0; k < length; k += size) {
    if (first[k] % size != 0 || first[k + size - 1] != first[k] + size - 1 || last[k] != first[k])
      return false;
  }
  return true;
}

/// Whether the row couples different unknowns, yet maps each one's constant to zero by itself. That shows a
/// system of equations even where zeros were dropped from its blocks.
WS_KERNEL bool annuls_each_constant(const CsrView& a, Index i, int size) {
  std::array<Scalar, kMaxBlockSize> sums{};
  double own = 0;
  double other = 0;
  for (Index e = a.begin(i); e < a.end(i); ++e) {
    sums[a.indices[e] % size] += a.values[e];
    (a.indices[e] % size == i % size ? own : other) += std::abs(a.values[e]);
  }
  double left = 0;
  for (int k = 0; k < size; ++k) left += std::abs(sums[k]);
  return other > 1e-3 * own && left <= 1e-4 * other;
}

/// The largest size that most of a sample of rows agree with.
int detect_block_size(Queue& queue, const Operator& matrix) {
  constexpr Index kLongestSampledRow = 1024;
  const Index n = matrix.rows();
  // Vote 0 counts the rows that have a say, and vote s - 1 those that agree with the size s.
  const auto votes = total<Sums<kMaxBlockSize>>(
      queue, std::min(n, 1024),
      [=, a = matrix.csr.view(), fixed = matrix.analysis.fixed.data()] WS_KERNEL(Index sample) {
        Sums<kMaxBlockSize> vote{};
        const auto i = static_cast<Index>(scramble(sample) % n);
        if (fixed[i] || a.length(i) > kLongestSampledRow) return vote;
        vote.values[0] = 1;
        for (int size = 2; size <= kMaxBlockSize; ++size) {
          if (n % size != 0) continue;
          vote.values[size - 1] = has_full_blocks(a, i - i % size, size) || annuls_each_constant(a, i, size);
        }
        return vote;
      });
  for (int size = kMaxBlockSize; size > 1; --size) {
    if (2 * votes[size - 1] > votes[0]) return size;
  }
  return 1;
}

/// Translations, then a rotation in each plane. With 6 unknowns a node (shells and beams), the last three are
/// the node's own rotations.
Modes rigid_body_modes(Queue& queue, const Hints& hints, int block_size) {
  const int axes = hints.axes;
  const int count = axes == 2 ? 3 : 6;
  const Count nodes = hints.nodes();
  const Scalar* position = hints.coordinates.data();
  return {count, tabulate<Scalar>(queue, nodes * block_size * count, [=] WS_KERNEL(Count k) -> Scalar {
            const auto mode = static_cast<int>(k % count);
            const auto unknown = static_cast<int>(k / count % block_size);
            const Count node = k / count / block_size;
            if (mode < axes || unknown >= axes) return mode == unknown;
            const int from = axes == 2 ? 0 : (mode + 1) % 3;
            const int to = (from + 1) % axes;
            // About node 0, since a distant origin would make rotations look like translations.
            if (unknown == from) return position[to * nodes] - position[to * nodes + node];
            return unknown == to ? position[from * nodes + node] - position[from * nodes] : 0;
          })};
}

Modes given_modes(Queue& queue, const Buffer<Scalar>& vectors, Index n) {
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

/// BᵀAB / BᵀDB
double rayleigh_quotient(Queue& queue, const Grid& grid, const Scalar* mode) {
  const auto sums = total<Sums<2>>(
      queue, grid.matrix.rows, [=, a = grid.matrix.view(), scale = grid.scale] WS_KERNEL(Index i) {
        if (scale[i] == 0) return Sums<2>{};
        return Sums<2>{mode[i] * a.row_times(i, mode), mode[i] / scale[i] * mode[i] / scale[i]};
      });
  return std::abs(sums[0]) / sums[1];
}

}  // namespace

bool mode_is_wrong(Queue& queue, const Grid& grid) {
  const double negative_rows =
      sum(queue, grid.matrix.rows,
          [a = grid.matrix.view(), mode = grid.modes.values.data(), scale = grid.scale,
           sign = grid.sign] WS_KERNEL(Index i) {
            return sign * scale[i] * a.row_times(i, mode) * scale[i] * mode[i] < -1e-4 * mode[i] * mode[i];
          });
  return negative_rows > 0.1 * grid.matrix.rows;
}

void relax_mode(Queue& queue, const Grid& grid, double weight) {
  const Index n = grid.matrix.rows;
  Scalar* mode = grid.modes.values.data();
  const Buffer<Scalar> spare(queue, n);
  // Where the rescaling made the diagonal what it is, undoing that gives the mode at once.
  if (grid.finest && rayleigh_quotient(queue, grid, grid.scale) < rayleigh_quotient(queue, grid, mode)) {
    queue.copy(mode, grid.scale, spare.bytes());
  }
  constexpr int kSweeps = 40;  // Even, so that the last lands in `mode`.
  for (int sweep = 0; sweep < kSweeps; ++sweep) {
    const Scalar* from = sweep % 2 == 0 ? mode : spare.data();
    Scalar* to = sweep % 2 == 0 ? spare.data() : mode;
    for_each(queue, n,
             [=, a = grid.matrix.view(), scale = grid.scale, step = weight * grid.sign] WS_KERNEL(Index i) {
               to[i] = from[i] - step * scale[i] * a.row_times(i, from) * scale[i];
             });
  }
}

int choose_block_size(const SetupRequest& request) {
  const Index n = request.matrix.rows();
  const Count nodes = request.hints.nodes();
  const std::optional<int> given = request.options.block_size;
  if (!given)
    return nodes > 0 ? static_cast<int>(n / nodes) : detect_block_size(request.queue, request.matrix);
  if (*given < 1 || *given > kMaxBlockSize || n % *given != 0) {
    throw Error(Fault::invalid_input, text("block size ", *given, " must be 1 to ", kMaxBlockSize,
                                           " and divide the matrix's ", n, " rows"));
  }
  if (nodes > 0 && nodes * *given != n) {
    throw Error(Fault::invalid_input,
                text("block size ", *given, " disagrees with the coordinates, which give ", n / nodes,
                     " unknowns a node"));
  }
  return *given;
}

Modes finest_modes(const SetupRequest& request, int block_size) {
  Queue& queue = request.queue;
  const Hints& hints = request.hints;
  const Index n = request.matrix.rows();
  Modes modes;
  if (!hints.near_nullspace.empty()) {
    modes = given_modes(queue, hints.near_nullspace, n);
  } else if (hints.nodes() > 0 && hints.axes > 1 &&
             (block_size == hints.axes || (block_size == 6 && hints.axes == 3))) {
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

}  // namespace warmsolve::solvers::WS_DEVICE
