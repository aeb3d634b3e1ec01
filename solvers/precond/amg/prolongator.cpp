#include "solvers/precond/amg/prolongator.hpp"

#include <array>
#include <cmath>

#include "solvers/device/groups.hpp"
#include "solvers/matrix/pattern.hpp"

namespace warmsolve::solvers::WS_FIELD {
namespace {

/// Replaces the k x k matrix G = RᴴR by the upper triangular R. A dependent column leaves a zero row.
WS_KERNEL void factor_cholesky(Scalar* r, int k) {
  for (int row = 0; row < k; ++row) {
    const double whole = real(r[row * k + row]);
    for (int column = 0; column < k; ++column) {
      for (int above = 0; above < row; ++above)
        r[row * k + column] -= dot(r[above * k + row], r[above * k + column]);
    }
    const double pivot = real(r[row * k + row]);
    const double factor = pivot > 1e-12 * whole ? 1 / std::sqrt(pivot) : 0;
    for (int column = 0; column < k; ++column)
      r[row * k + column] = column < row ? 0 : r[row * k + column] * factor;
  }
}

/// Zero rows of r become zero rows and columns.
WS_KERNEL void invert_triangle(const Scalar* r, int k, Scalar* inverse) {
  for (int column = 0; column < k; ++column) {
    for (int row = k - 1; row >= 0; --row) {
      Scalar value = row == column ? 1 : 0;
      for (int right = row + 1; right < k; ++right) value -= r[row * k + right] * inverse[right * k + column];
      inverse[row * k + column] = r[row * k + row] == 0 ? 0 : value / r[row * k + row];
    }
  }
}

/// For each entry, the aggregate that its term of the smoothing goes to.
Buffer<Index> smoothing_targets(Queue& queue, const Grid& grid, const Strength& strength,
                                const Aggregates& aggregates, bool smoothed) {
  // Smoothing a row that touches much of the matrix would make the coarse matrix dense.
  const Index longest_smoothed = smoothed ? static_cast<Index>(64 + 10 * grid.matrix.mean_length()) : 0;
  Buffer<Index> targets(queue, grid.matrix.entries());
  const double share = grid.matrix.height > 1 ? 0.05 : 0.1;  // Of a node's largest coupling.
  for_each_team(
      queue, grid.matrix.rows, grid.matrix.row_team(),
      [=, a = grid.matrix.view(), coupling = strength.coupling.data(), largest = strength.largest.data(),
       cancelled = strength.cancelled.data(), aggregate = aggregates.of_node.data(),
       targets = targets.data()] WS_KERNEL(Index i, const Team& team) {
        for (Index e = a.begin(i) + team.lane; e < a.end(i); e += team.size) {
          const Index other = aggregate[a.indices[e]];
          const bool strong =
              a.length(i) <= longest_smoothed && coupling[e] - cancelled[i] > share * largest[i];
          targets[e] =
              aggregate[i] != kNoAggregate && (strong || other == kNoAggregate) ? other : aggregate[i];
        }
      });
  return targets;
}

/// Row i of block (node, J) is (B_i if the node is in J, less ω / a_ii Σ a_ij B_j over J's terms) R_J⁻¹.
/// kScalar only tells the compiler that the blocks are 1 x 1.
template <bool kScalar>
void fill_prolongator(Queue& queue, const Grid& grid, const Aggregates& aggregates, const CoarseBasis& basis,
                      const Index* target, const Scalar* values, double omega, const Csr& result) {
  for_each_team(queue, result.rows, {lanes_for(result.mean_length() * result.height * 0.75)},
                [=, a = grid.matrix.view(), p = result.view(), aggregate = aggregates.of_node.data(),
                 modes = grid.modes.values.data(), scale = grid.scale, inverses = basis.inverse.data(),
                 step = omega * grid.sign] WS_KERNEL(Index node, const Team& team) {
                  const int size = kScalar ? 1 : p.height;
                  const int k = kScalar ? 1 : p.width;
                  for (Index item = team.lane; item < p.length(node) * size; item += team.size) {
                    const Count entry = p.begin(node) + item / size;
                    const int row = item % size;
                    const Count i = Count{node} * size + row;
                    const Index coarse = p.indices[entry];
                    const double s = scale[i];
                    std::array<Scalar, kMaxNullVectors> terms{};
                    for (Count e = a.begin(node), end = a.end(node); e < end; ++e) {
                      if (target[e] != coarse) continue;
                      for (int column = 0; column < size; ++column) {
                        const Scalar value = s * values[(e * size + row) * size + column] * s;
                        const Scalar* mode = modes + (Count{a.indices[e]} * size + column) * k;
                        for (int m = 0; m < k; ++m) terms[m] += value * mode[m];
                      }
                    }
                    const bool own = coarse == aggregate[node] && s != 0;
                    for (int m = 0; m < k; ++m) terms[m] = (own ? modes[i * k + m] : 0) - step * terms[m];
                    const Scalar* inverse = inverses + Count{coarse} * k * k;
                    for (int column = 0; column < k; ++column) {
                      Scalar value = 0;
                      for (int m = 0; m <= column; ++m) value += terms[m] * inverse[m * k + column];
                      p.values[(entry * size + row) * k + column] = value;
                    }
                  }
                });
}

}  // namespace

CoarseBasis orthonormalise_modes(Queue& queue, const Grid& grid, const Aggregates& aggregates) {
  const int k = grid.modes.count;
  const Count values = Count{aggregates.count} * k * k;
  const Groups nodes = sort_into_groups(queue, aggregates.of_node.data(), grid.matrix.rows, aggregates.count);
  auto gram = tabulate<Scalar>(
      queue, values,
      [=, offsets = nodes.offsets.data(), members = nodes.members.data(), size = grid.matrix.height,
       modes = grid.modes.values.data(), scale = grid.scale, finest = grid.finest] WS_KERNEL(Count place) {
        const Count aggregate = place / (k * k);
        const auto within = static_cast<int>(place - aggregate * k * k);
        Scalar product = 0;
        for (Index member = offsets[aggregate]; member < offsets[aggregate + 1]; ++member) {
          for (Count i = Count{members[member]} * size, end = i + size; i < end; ++i) {
            if (scale[i] == 0) continue;
            const Scalar term = dot(modes[i * k + within / k], modes[i * k + within % k]);
            product += finest ? term / (scale[i] * scale[i]) : term;
          }
        }
        return product;
      });
  Buffer<Scalar> inverse(queue, values);
  for_each(
      queue, aggregates.count,
      [=, r = gram.data(), inverse = inverse.data()] WS_KERNEL(Count aggregate) {
        factor_cholesky(r + aggregate * k * k, k);
        invert_triangle(r + aggregate * k * k, k, inverse + aggregate * k * k);
      },
      Count{k} * k * k);
  return {{k, std::move(gram)}, std::move(inverse)};
}

Prolongators prolongators(Queue& queue, const Grid& grid, const Strength& strength,
                          const Aggregates& aggregates, const CoarseBasis& basis, double omega,
                          bool smoothed) {
  const CsrView a = grid.matrix.view();
  const int k = grid.modes.count;
  const auto targets = smoothing_targets(queue, grid, strength, aggregates, smoothed);
  const Index* target = targets.data();
  Csr result{a.rows, aggregates.count, a.height, k};
  unite_columns(queue, result, grid.matrix.row_team().lanes, 1.5 * std::sqrt(grid.matrix.mean_length()),
                [=] WS_KERNEL(Index i, const Team& team, const ColumnSet& set) {
                  for (Index e = a.begin(i) + team.lane; e < a.end(i); e += team.size) {
                    if (target[e] != kNoAggregate) set.insert(target[e]);
                  }
                });

  const auto fill = a.height * k == 1 ? fill_prolongator<true> : fill_prolongator<false>;
  const Asymmetry* asymmetry = grid.asymmetry;
  fill(queue, grid, aggregates, basis, target, asymmetry != nullptr ? asymmetry->forward : a.values, omega,
       result);
  if (asymmetry == nullptr) return {std::move(result)};
  Csr left = copy_pattern(queue, result);
  fill(queue, grid, aggregates, basis, target, asymmetry->backward, omega, left);
  return {std::move(result), std::move(left)};
}

}  // namespace warmsolve::solvers::WS_FIELD
