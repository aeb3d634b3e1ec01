#include "solvers/precond/amg/prolongator.hpp"

#include <array>
#include <cmath>

#include "solvers/matrix/column_union.hpp"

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

Buffer<Index> smoothing_targets(Queue& queue, const Grid& grid, const Strength& strength,
                                const Aggregates& aggregates, bool smoothed) {
  // Smoothing a row that touches much of the matrix would make the coarse matrix dense.
  const Index longest_smoothed = smoothed ? static_cast<Index>(64 + 10 * grid.matrix.mean_length()) : 0;
  Buffer<Index> targets(queue, grid.matrix.entries());
  const double share = grid.matrix.height > 1 ? 0.05 : 0.1;  // Of a node's largest coupling.
  for_each_team(
      queue, grid.matrix.rows, grid.matrix.row_team(),
      [=, a = grid.matrix.view(), coupling = strength.coupling.data(), largest = strength.largest.data(),
       cancelled = strength.cancelled.data(), aggregate = aggregates.of_item.data(),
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

/// What kernels capture of a prolongator's making. kScalar only tells the compiler that the blocks are 1 x 1.
template <bool kScalar>
struct Smoother {
  CsrView a;
  CsrView p;
  const Index* target;
  const Index* aggregate;
  const Scalar* modes;
  const double* scale;
  const Scalar* inverses;
  double step;

  [[nodiscard]] WS_KERNEL int size() const { return kScalar ? 1 : p.height; }

  /// Row i of block (node, J) is (B_i if the node is in J, less ω / a_ii Σ a_ij B_j over J's terms) R_J⁻¹. An
  /// item is one such row. If kTogether, the team's lanes share its terms.
  template <bool kTogether>
  WS_KERNEL void fill(Index node, Index item, const Team& team) const {
    const int k = kScalar ? 1 : p.width;
    const Count entry = p.begin(node) + item / size();
    const int row = item % size();
    const Count i = Count{node} * size() + row;
    const Index coarse = p.indices[entry];
    const double s = scale[i];
    std::array<Scalar, kMaxNullVectors> terms{};
    for (Count e = a.begin(node) + (kTogether ? team.lane : 0), end = a.end(node); e < end;
         e += kTogether ? team.size : 1) {
      if (target[e] != coarse) continue;
      for (int column = 0; column < size(); ++column) {
        const Scalar value = s * a.values[(e * size() + row) * size() + column] * s;
        const Scalar* mode = modes + (Count{a.indices[e]} * size() + column) * k;
        for (int m = 0; m < k; ++m) terms[m] += value * mode[m];
      }
    }
    if constexpr (kTogether) {
      for (int m = 0; m < k; ++m) terms[m] = team.combine<Add>(terms[m]);
      if (team.lane != 0) return;
    }
    const bool own = coarse == aggregate[node] && s != 0;
    for (int m = 0; m < k; ++m) terms[m] = (own ? modes[i * k + m] : 0) - step * terms[m];
    const Scalar* inverse = inverses + Count{coarse} * k * k;
    for (int column = 0; column < k; ++column) {
      Scalar value = 0;
      for (int m = 0; m <= column; ++m) value += terms[m] * inverse[m * k + column];
      p.values[(entry * size() + row) * k + column] = value;
    }
  }
};

/// `values` lie on the grid's pattern.
template <bool kScalar>
Csr fill_prolongator(Queue& queue, const Grid& grid, Scalar* values, const Aggregates& aggregates,
                     const Smoothing& smoothing, const CoarseBasis& basis, double omega, bool long_rows) {
  Csr result = on_pattern(queue, smoothing.pattern);
  const WithGhosts modes(queue, grid.matrix.halo, grid.modes.values.data(),
                         grid.matrix.height * grid.modes.count);
  const Smoother<kScalar> smoother{grid.matrix.view_with(values), result.view(),    smoothing.targets.data(),
                                   aggregates.of_item.data(),     modes.data(),     grid.scale,
                                   basis.inverse.data(),          omega * grid.sign};
  // A lane takes an item, and so walks the whole row of A. A long row gets a warp for each item in turn.
  const int lanes = lanes_for(result.mean_length() * result.height * 0.75);
  const Index longest = (long_rows && lanes < 32) || grid.matrix.has_long_rows() ? 128 : kMaxEntries;
  for_each_team(queue, result.rows, {lanes}, [=] WS_KERNEL(Index node, const Team& team) {
    if (smoother.a.length(node) > longest) return;
    for (Index item = team.lane; item < smoother.p.length(node) * smoother.size(); item += team.size)
      smoother.template fill<false>(node, item, team);
  });
  if (longest == kMaxEntries) return result;
  for_each_team(queue, result.rows, grid.matrix.team_of(32), [=] WS_KERNEL(Index node, const Team& team) {
    if (smoother.a.length(node) <= longest) return;
    for (Index item = 0; item < smoother.p.length(node) * smoother.size(); ++item)
      smoother.template fill<true>(node, item, team);
  });
  return result;
}

}  // namespace

CoarseBasis orthonormalise_modes(Queue& queue, const Grid& grid, const Groups& nodes,
                                 const HaloPointer& halo) {
  const int k = grid.modes.count;
  const Count aggregates = nodes.offsets.size() - 1;
  const Count values = aggregates * k * k;
  Buffer<Scalar> gram(queue, values);
  // A hub's aggregate can hold as many nodes as its row has entries.
  for_each_team(queue, values, {grid.matrix.hubs.empty() ? 1 : 256},
                [=, offsets = nodes.offsets.data(), members = nodes.members.data(), size = grid.matrix.height,
                 modes = grid.modes.values.data(), scale = grid.scale, finest = grid.finest,
                 gram = gram.data()] WS_KERNEL(Count place, const Team& team) {
                  const Count aggregate = place / (k * k);
                  const auto within = static_cast<int>(place - aggregate * k * k);
                  Scalar product = 0;
                  for (Index member = offsets[aggregate] + team.lane; member < offsets[aggregate + 1];
                       member += team.size) {
                    for (Count i = Count{members[member]} * size, end = i + size; i < end; ++i) {
                      if (scale[i] == 0) continue;
                      const Scalar term = dot(modes[i * k + within / k], modes[i * k + within % k]);
                      product += finest ? term / (scale[i] * scale[i]) : term;
                    }
                  }
                  product = team.combine<Add>(product);
                  if (team.lane == 0) gram[place] = product;
                });
  sum_everywhere(queue, halo, reinterpret_cast<double*>(gram.data()), k * k * kDoubles);
  Buffer<Scalar> inverse(queue, values);
  for_each(
      queue, aggregates,
      [=, r = gram.data(), inverse = inverse.data()] WS_KERNEL(Count aggregate) {
        factor_cholesky(r + aggregate * k * k, k);
        invert_triangle(r + aggregate * k * k, k, inverse + aggregate * k * k);
      },
      Count{k} * k * k);
  return {Modes{k, std::move(gram)}, std::move(inverse)};
}

Smoothing plan_smoothing(Queue& queue, const Grid& grid, const Strength& strength,
                         const Aggregates& aggregates, bool smoothed) {
  const CsrView a = grid.matrix.view();
  Smoothing smoothing{Pattern{a.rows, aggregates.count, a.height, grid.modes.count, {}, {}, aggregates.halo},
                      smoothing_targets(queue, grid, strength, aggregates, smoothed)};
  unite_columns(
      queue, smoothing.pattern, grid.matrix.row_team(), 1.5 * std::sqrt(grid.matrix.mean_length()),
      [=, target = smoothing.targets.data()] WS_KERNEL(Index i, const Team& team, const ColumnSet& set) {
        for (Index e = a.begin(i) + team.lane; e < a.end(i); e += team.size) {
          if (target[e] != kNoAggregate) set.insert(target[e]);
        }
      });
  return smoothing;
}

Prolongators prolongators(Queue& queue, const Grid& grid, const Aggregates& aggregates,
                          const Smoothing& smoothing, const CoarseBasis& basis, double omega,
                          bool long_rows) {
  const auto fill =
      grid.matrix.height * grid.modes.count == 1 ? fill_prolongator<true> : fill_prolongator<false>;
  const auto smoothed_with = [&](Scalar* values) {
    return fill(queue, grid, values, aggregates, smoothing, basis, omega, long_rows);
  };
  if (grid.asymmetry == nullptr) return {smoothed_with(grid.matrix.values.data())};
  return {smoothed_with(grid.asymmetry->forward), smoothed_with(grid.asymmetry->backward)};
}

}  // namespace warmsolve::solvers::WS_FIELD
