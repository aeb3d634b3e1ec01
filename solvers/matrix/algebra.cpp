#include "solvers/matrix/algebra.hpp"

#include <cmath>

#include "solvers/device/groups.hpp"
#include "solvers/matrix/pattern.hpp"

namespace warmsolve::solvers::WS_DEVICE {
namespace {

void clear_values(Queue& queue, const Csr& matrix) {
  for_each(queue, matrix.values.size(),
           [values = matrix.values.data()] WS_KERNEL(Count k) { values[k] = 0; });
}

/// A team takes a's entries one after another. Its lanes share the matching row of b, whose columns are
/// distinct, so no two of them add to the same value.
void multiply_values(Queue& queue, const Csr& left, const Csr& right, Csr& result) {
  clear_values(queue, result);
  const CsrView a = left.view();
  const CsrView b = right.view();
  const CsrView c = result.view();
  const double busy_lanes = right.mean_length() * b.width;
  const TeamShape shape{
      lanes_for(busy_lanes, a.rows * busy_lanes < static_cast<double>(queue.width()) ? 256 : 32)};
  if (a.height * a.width * b.width == 1) {
    for_each_team(queue, a.rows, shape, [=] WS_KERNEL(Index i, const Team& team) {
      const Index begin = c.begin(i);
      const Index end = c.end(i);
      for (Index e = a.begin(i); e < a.end(i); ++e) {
        const Index k = a.indices[e];
        const Scalar factor = a.values[e];
        for (Index f = b.begin(k) + team.lane; f < b.end(k); f += team.size) {
          c.values[lower_bound(c.indices, begin, end, b.indices[f])] += factor * b.values[f];
        }
        team.sync();
      }
    });
    return;
  }
  for_each_team(queue, a.rows, shape, [=] WS_KERNEL(Index i, const Team& team) {
    for (Index e = a.begin(i); e < a.end(i); ++e) {
      const Index k = a.indices[e];
      const Scalar* factor = a.block(e);
      for (Index item = team.lane; item < b.length(k) * b.width; item += team.size) {
        const Index f = b.begin(k) + item / b.width;
        const int column = item % b.width;
        const Scalar* from = b.block(f) + column;
        Scalar* to = c.block(lower_bound(c.indices, c.begin(i), c.end(i), b.indices[f])) + column;
        // All the loads come before the first store, so that they overlap.
        std::array<Scalar, kMaxBlockSize> sums{};
        for (int row = 0; row < kMaxBlockSize; ++row) {
          if (row < a.height) sums[row] = to[row * b.width];
        }
        for (int inner = 0; inner < a.width; ++inner) {
          const Scalar value = from[inner * b.width];
          for (int row = 0; row < kMaxBlockSize; ++row) {
            if (row < a.height) sums[row] += factor[row * a.width + inner] * value;
          }
        }
        for (int row = 0; row < kMaxBlockSize; ++row) {
          if (row < a.height) to[row * b.width] = sums[row];
        }
      }
      team.sync();
    }
  });
}

}  // namespace

Csr transpose(Queue& queue, const Csr& matrix) {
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
    if (area == 1) return a.values[source[k]];
    const auto within = static_cast<int>(k % area);
    return a.block(source[k / area])[within % a.height * a.width + within / a.height];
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
  multiply_values(queue, a, b, result);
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
  clear_values(queue, result);
  for_each_team(queue, a.rows, matrix.row_team(),
                [=, blocks = result.view()] WS_KERNEL(Index i, const Team& team) {
                  for (Index e = a.begin(i) + team.lane; e < a.end(i); e += team.size) {
                    const Index j = a.indices[e];
                    blocks.block(blocks.find(i / size, j / size))[i % size * size + j % size] = a.values[e];
                  }
                });
  return result;
}

}  // namespace warmsolve::solvers::WS_DEVICE
