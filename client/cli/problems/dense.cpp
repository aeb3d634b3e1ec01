#include <algorithm>
#include <cstdlib>
#include <vector>

#include "client/cli/problems/problems.hpp"

namespace warmsolve::problems {

template <class Real>
void fill_dense(const DenseWindow& window, std::span<Real> values) {
  const std::int64_t last = window.columns - 1;
  std::vector<Real> diagonals(window.rows + last);  // From the top right corner to the bottom left.
  for (std::int64_t k = 0; k < std::ssize(diagonals); ++k) {
    const std::int64_t distance = std::abs(window.first_row - window.first_column - last + k);
    diagonals[k] = distance == 0 ? 2 : 1 / static_cast<Real>(1 + distance);
  }
  for (std::int64_t column = 0; column <= last; ++column)
    std::copy_n(&diagonals[last - column], window.rows, &values[column * window.rows]);
}

template void fill_dense(const DenseWindow& window, std::span<float> values);
template void fill_dense(const DenseWindow& window, std::span<double> values);

}  // namespace warmsolve::problems
