// The sweep operator, a panel K of pivots at a time. With G = A_:K A_KK⁻¹ and H = A_KK⁻¹ A_K:, a sweep makes
//   A_ij -= G_i A_Kj,   A_iK = G_i,   A_Kj = H_j,   A_KK = -A_KK⁻¹,
// and sweeping every panel turns A into -A⁻¹.

#include "solvers/precond/amg/coarsest.hpp"

#include <array>
#include <cmath>

namespace warmsolve::solvers::WS_FIELD {
namespace {

constexpr int kPanel = 32;
constexpr int kPanelArea = kPanel * kPanel;
/// A pivot below minus this is no rounded zero.
constexpr double kClearlyNegative = 1e-4;

/// Row-major, of an order that is a multiple of kPanel.
struct Square {
  Scalar* values;
  Index order;

  WS_KERNEL Scalar& operator()(Index i, Index j) const { return values[i * order + j]; }
};

/// The scaled matrix, plus `shift` times the finest diagonal.
void fill_scaled(Queue& queue, const Grid& grid, double shift, Square dense) {
  for_each(queue, Count{dense.order} * dense.order, [=] WS_KERNEL(Index k) { dense.values[k] = 0; });
  for_each_team(queue, grid.matrix.rows, {32},
                [=, a = grid.matrix.view(), scale = grid.scale, sign = grid.sign,
                 finest = grid.finest] WS_KERNEL(Index node, const Team& team) {
                  const int area = a.height * a.width;
                  for (Index k = team.lane; k < a.length(node) * area; k += team.size) {
                    const Index e = a.begin(node) + k / area;
                    const Index i = node * a.height + k % area / a.width;
                    const Index j = a.indices[e] * a.width + k % a.width;
                    dense(i, j) = sign * scale[i] * a.block(e)[k % area] * scale[j];
                    if (i == j && scale[i] != 0) dense(i, i) += finest ? shift : shift * scale[i] * scale[i];
                  }
                });
}

template <bool kHermitian>
WS_KERNEL auto invert_pivot(Scalar pivot, double least) {
  if constexpr (kHermitian) {
    return real(pivot) > least ? 1 / real(pivot) : 0;
  } else {
    return squared(pivot) > 1e-20 ? 1 / pivot : 1;
  }
}

/// swept = -A_KK⁻¹, by sweeps of one pivot each. In a Hermitian matrix, a pivot must be above half of what
/// `pivots` holds for it, and is left there.
template <bool kHermitian>
void sweep_pivots(Queue& queue, Square a, Index first, double* pivots, Scalar* swept) {
  constexpr Count kWords = (2 * kPanelArea * sizeof(Scalar) + kPanel * sizeof(double)) / sizeof(Index);
  for_each_team(queue, 1, {kPanelArea / 2, kWords}, [=] WS_KERNEL(Count, const Team& team) {
    auto* scratch = reinterpret_cast<Scalar*>(team.scratch);
    auto* least = reinterpret_cast<double*>(scratch + 2 * kPanelArea);
    for (int p = team.lane; p < kPanel; p += team.size) least[p] = std::max(1e-14, pivots[first + p] / 2);
    for (int k = team.lane; k < kPanelArea; k += team.size)
      scratch[k] = a(first + k / kPanel, first + k % kPanel);
    for (int p = 0; p < kPanel; ++p) {
      team.sync();
      const Square from{scratch + p % 2 * kPanelArea, kPanel};
      Scalar* to = p + 1 == kPanel ? swept : scratch + (p + 1) % 2 * kPanelArea;
      const auto inverse = invert_pivot<kHermitian>(from(p, p), least[p]);
      if (kHermitian && team.lane == 0) pivots[first + p] = real(from(p, p));
      for (int k = team.lane; k < kPanelArea; k += team.size) {
        const int i = k / kPanel;
        const int j = k % kPanel;
        if (i == p || j == p) {
          to[k] = (i == j ? -1 : from(i, j)) * inverse;
        } else {
          to[k] = from(i, j) - from(i, p) * from(p, j) * inverse;
        }
      }
    }
  });
}

/// `rows`, `gains` and `lefts` are work space for A_K:, H and Gᴴ. In a Hermitian matrix the last two are one.
void sweep_panel(Queue& queue, Square a, Index first, const Scalar* swept, Square rows, Square gains,
                 Square lefts) {
  const Index n = a.order;
  for_each(
      queue, Count{kPanel} * n,
      [=] WS_KERNEL(Index place) {
        const int p = place / n;
        const Index j = place % n;
        Scalar gain = 0;
        for (int k = 0; k < kPanel; ++k) gain -= swept[p * kPanel + k] * a(first + k, j);
        gains(p, j) = gain;
        rows(p, j) = a(first + p, j);
        if (lefts.values == gains.values) return;
        Scalar left = 0;
        for (int k = 0; k < kPanel; ++k) left -= a(j, first + k) * swept[k * kPanel + p];
        lefts(p, j) = conj(left);
      },
      kPanel);

  // A thread takes kTile neighbouring rows of kTile columns that lie n / kTile apart.
  constexpr int kTile = 4;
  const Index stride = n / kTile;
  for_each(
      queue, Count{stride} * stride,
      [=] WS_KERNEL(Index tile) {
        const Index top = tile / stride * kTile;
        const Index left = tile % stride;
        std::array<Scalar, kTile * kTile> values{};
        for (int t = 0; t < kTile * kTile; ++t) values[t] = a(top + t / kTile, left + t % kTile * stride);
        for (int p = 0; p < kPanel; ++p) {
          for (int t = 0; t < kTile * kTile; ++t)
            values[t] -= conj(lefts(p, top + t / kTile)) * rows(p, left + t % kTile * stride);
        }
        for (int t = 0; t < kTile * kTile; ++t) {
          const Index i = top + t / kTile;
          const Index j = left + t % kTile * stride;
          const bool pivot_row = i / kPanel == first / kPanel;
          const bool pivot_column = j / kPanel == first / kPanel;
          if (pivot_row) {
            a(i, j) = pivot_column ? swept[(i - first) * kPanel + j - first] : gains(i - first, j);
          } else {
            a(i, j) = pivot_column ? conj(lefts(j - first, i)) : values[t];
          }
        }
      },
      Count{kTile} * kTile * kPanel);
}

template <bool kHermitian>
Packed invert_grid(Queue& queue, const Grid& grid, double zero, Precision precision, Slicing& slicing) {
  const Index n = grid.matrix.scalar_rows();
  const Index order = divide_up(n, kPanel) * kPanel;
  const Buffer<Scalar> space(queue, Count{order} * (order + (kHermitian ? 2 : 3) * kPanel) + kPanelArea);
  const Square a{space.data(), order};
  const Square rows{a.values + Count{order} * order, order};
  const Square gains{rows.values + Count{order} * kPanel, order};
  const Square lefts{gains.values + (kHermitian ? 0 : Count{order} * kPanel), order};
  Scalar* swept = lefts.values + Count{order} * kPanel;
  const auto pivots = filled<double>(queue, order, 0);
  const auto invert = [&](double shift) {
    fill_scaled(queue, grid, shift, a);
    for (Index first = 0; first < order; first += kPanel) {
      sweep_pivots<kHermitian>(queue, a, first, pivots.data(), swept);
      sweep_panel(queue, a, first, swept, rows, gains, lefts);
    }
  };
  // No fixed size tells a null pivot from a small one. But only a null pivot is doubled by shifting the
  // matrix.
  if (zero > 0) invert(zero);
  invert(0);

  const auto extremes = [=, pivots = pivots.data()] WS_KERNEL(Index i) {
    return Maxima<2>{magnitude(a(i, i)), -pivots[i]};
  };
  auto seen = total<Maxima<2>>(queue, n, extremes);
  // The cycle must be definite even where the matrix is not.
  for (int power = -10; power <= 10 && zero == 0 && seen[1] > kClearlyNegative; power += 2) {
    for_each(queue, order, [pivots = pivots.data()] WS_KERNEL(Index i) { pivots[i] = 0; });
    invert(std::ldexp(1.0, power));
    seen = total<Maxima<2>>(queue, n, extremes);
  }

  // Rounding errors are relative to the largest entries, and must stay small beside the least eigenvalue,
  // near 1/2.
  const double largest = seen[0];
  const Csr inverse{
      Pattern{n, n, 1, 1, tabulate<Index>(queue, n + 1, [=] WS_KERNEL(Index i) { return i * n; }),
              tabulate<Index>(queue, Count{n} * n, [=] WS_KERNEL(Index k) { return k % n; })},
      tabulate<Scalar>(queue, Count{n} * n, [=] WS_KERNEL(Index k) {
        const Scalar value = a(k / n, k % n);
        return kHermitian ? -(value + conj(a(k % n, k / n))) / 2 : -value;
      })};
  return pack(queue, inverse, largest > 1e4 ? Precision::full : precision, {}, slicing);
}

}  // namespace

Packed invert_coarsest(Queue& queue, const Grid& grid, double zero, Precision precision, Slicing& slicing) {
  return invert_grid<true>(queue, grid, zero, precision, slicing);
}

Packed invert_nonsymmetric(Queue& queue, const Grid& grid, Precision precision, Slicing& slicing) {
  return invert_grid<false>(queue, grid, 0, precision, slicing);
}

}  // namespace warmsolve::solvers::WS_FIELD
