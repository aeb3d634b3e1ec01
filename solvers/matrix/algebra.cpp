#include "solvers/matrix/algebra.hpp"

#include <array>
#include <cmath>

#include "solvers/device/groups.hpp"
#include "solvers/matrix/pattern.hpp"

namespace warmsolve::solvers::WS_FIELD {
namespace {

/// Adds the given columns of the product of two blocks, height x inner and inner x width, to a third.
template <int kHeight, int kInner>
WS_KERNEL void add_block_product(const Scalar* left, const Scalar* right, Scalar* sum, int height, int inner,
                                 int width, int first_column, int columns) {
  for (int column = first_column; column < first_column + columns; ++column) {
    // All the loads come before the first store, so that they overlap.
    std::array<Scalar, kHeight> sums{};
    for (int row = 0; row < kHeight; ++row) {
      if (row < height) sums[row] = sum[row * width + column];
    }
    for (int k = 0; k < kInner && k < inner; ++k) {
      const Scalar value = right[k * width + column];
      for (int row = 0; row < kHeight; ++row) {
        if (row < height) sums[row] += left[row * inner + k] * value;
      }
    }
    for (int row = 0; row < kHeight; ++row) {
      if (row < height) sum[row * width + column] = sums[row];
    }
  }
}

/// A team takes a's entries one after another. Its lanes share the matching row of b, whose columns are
/// distinct, so no two of them add to the same value. The template's sizes are those of a's blocks, or
/// kMaxBlockSize for any.
template <int kHeight, int kInner>
void multiply_values(Queue& queue, const Csr& left, const Csr& right, const Csr& result) {
  const double busy_lanes = right.mean_length() * right.width;
  const TeamShape shape{
      lanes_for(busy_lanes, left.rows * busy_lanes < static_cast<double>(queue.width()) ? 256 : 32)};
  for_each_team(queue, left.rows, shape,
                [a = left.view(), b = right.view(), c = result.view()] WS_KERNEL(Index i, const Team& team) {
                  const int height = kHeight < kMaxBlockSize ? kHeight : a.height;
                  const int inner = kInner < kMaxBlockSize ? kInner : a.width;
                  const int width = kHeight == 1 ? 1 : b.width;
                  // On a GPU each column of a block has its own lane.
                  const int parts = Team::kWarpSize > 1 ? width : 1;
                  const Index begin = c.begin(i);
                  const Index end = c.end(i);
                  for (Count k = Count{begin} * height * width + team.lane; k < Count{end} * height * width;
                       k += team.size)
                    c.values[k] = 0;
                  for (Count e = a.begin(i), last = a.end(i); e < last; ++e) {
                    const Index first = b.begin(a.indices[e]);
                    const Index items = b.length(a.indices[e]) * parts;
                    team.sync();
                    for (Index item = team.lane; item < items; item += team.size) {
                      const Count f = first + item / parts;
                      const Count entry = lower_bound(c.indices, begin, end, b.indices[f]);
                      add_block_product<kHeight, kInner>(
                          a.values + e * height * inner, b.values + f * inner * width,
                          c.values + entry * height * width, height, inner, width, item % parts,
                          Team::kWarpSize > 1 ? 1 : width);
                    }
                  }
                });
}

/// Scalar problems and 3-D elasticity have their own instances.
auto values_kernel(const Csr& a, const Csr& b) {
  if (a.height * a.width * b.width == 1) return multiply_values<1, 1>;
#ifndef WS_COMPLEX
  if (a.height == 3 && a.width == 3) return multiply_values<3, 3>;
  if (a.height == 6 && a.width == 3) return multiply_values<6, 3>;
  if (a.height == 6 && a.width == 6) return multiply_values<6, 6>;
#endif
  return multiply_values<kMaxBlockSize, kMaxBlockSize>;
}

}  // namespace

Csr adjoint(Queue& queue, const Csr& matrix) {
  Groups columns = sort_into_groups(queue, matrix.indices.data(), matrix.entries(), matrix.columns);
  const CsrView a = matrix.view();
  const Buffer<Index> entry_rows(queue, matrix.entries());
  Index* row_of = entry_rows.data();
  for_each_team(queue, a.rows, matrix.row_team(), [=] WS_KERNEL(Index i, const Team& team) {
    for (Index e = a.begin(i) + team.lane; e < a.end(i); e += team.size) row_of[e] = i;
  });
  const Index* source = columns.members.data();
  const int area = a.height * a.width;
  auto indices =
      tabulate<Index>(queue, matrix.entries(), [=] WS_KERNEL(Index e) { return row_of[source[e]]; });
  auto values = tabulate<Scalar>(queue, matrix.values.size(), [=] WS_KERNEL(Count k) {
    if (area == 1) return conj(a.values[source[k]]);
    const auto within = static_cast<int>(k % area);
    return conj(a.block(source[k / area])[within % a.height * a.width + within / a.height]);
  });
  return {matrix.columns,     matrix.rows,      a.width, a.height, std::move(columns.offsets),
          std::move(indices), std::move(values)};
}

double count_products(Queue& queue, const Csr& a, const Csr& b) {
  return sum(queue, a.entries(),
             [columns = a.indices.data(), b = b.view()] WS_KERNEL(Index e) { return b.length(columns[e]); });
}

Csr product(Queue& queue, const Csr& a, const Csr& b) {
  Csr result{a.rows, b.columns, a.height, b.width};
  // On a mesh, neighbouring rows of b share most of their columns.
  const double expected_length = b.mean_length() * std::cbrt(a.mean_length());
  const int lanes = lanes_for(a.mean_length(), a.entries() < 4 * queue.width() ? 256 : 32);
  unite_columns(queue, result, lanes, expected_length,
                [a = a.view(), b = b.view()] WS_KERNEL(Index i, const Team& team, const ColumnSet& set) {
                  for (Index e = a.begin(i) + team.lane; e < a.end(i); e += team.size) {
                    const Index k = a.indices[e];
                    for (Index f = b.begin(k), end = b.end(k); f < end; ++f) set.insert(b.indices[f]);
                  }
                });
  values_kernel(a, b)(queue, a, b, result);
  return result;
}

Csr group_in_blocks(Queue& queue, const Csr& matrix, int size) {
  Csr result{matrix.rows / size, matrix.columns / size, size, size};
  const CsrView a = matrix.view();
  unite_columns(queue, result, lanes_for(matrix.mean_length()), matrix.mean_length() / size,
                [=] WS_KERNEL(Index node, const Team& team, const ColumnSet& set) {
                  for (Index e = a.begin(node * size) + team.lane; e < a.begin((node + 1) * size);
                       e += team.size) {
                    set.insert(a.indices[e] / size);
                  }
                });
  for_each(queue, result.values.size(),
           [values = result.values.data()] WS_KERNEL(Count k) { values[k] = 0; });
  for_each_team(queue, a.rows, matrix.row_team(),
                [=, blocks = result.view()] WS_KERNEL(Index i, const Team& team) {
                  for (Index e = a.begin(i) + team.lane; e < a.end(i); e += team.size) {
                    const Index j = a.indices[e];
                    blocks.block(blocks.find(i / size, j / size))[i % size * size + j % size] = a.values[e];
                  }
                });
  return result;
}

}  // namespace warmsolve::solvers::WS_FIELD
