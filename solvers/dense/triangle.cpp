#include "solvers/dense/triangle.hpp"

namespace warmsolve::solvers::WS_TYPE {
namespace {

/// Larger blocks save launches, but half of each is zeros that are read too. They start where wide loads can.
Count side_for(Count order) {
  constexpr Count kAlignment = 8;
  const Count largest = kOnGpu ? std::clamp<Count>(order / 8, 1024, 2048) : 64;
  return divide_up(order, divide_up(order, largest) * kAlignment) * kAlignment;
}

Buffer<Work> identities(Queue& queue, Count side, Count order) {
  return tabulate<Work>(queue, side * order,
                        [=] WS_KERNEL(Count e) -> Real { return e % side == e / side % side ? 1 : 0; });
}

}  // namespace

TriangularFactor::TriangularFactor(DenseMatrix& matrix, const DenseTriangle& triangle)
    : matrix_(matrix), triangle_(triangle), side_(side_for(triangle.order)) {}

double TriangularFactor::inversion_flops() const {
  const Count whole_blocks = triangle_.order / side_;
  return kRealFlops *
         (static_cast<double>(whole_blocks) * std::pow(side_, 3) + std::pow(triangle_.order % side_, 3));
}

void TriangularFactor::invert_blocks(Queue& queue) {
  inverses_ = identities(queue, side_, triangle_.order);
  for (Count first = 0; first < triangle_.order; first += side_) {
    DenseTriangle block = triangle_;
    block.values = at(first, first);
    block.order = std::min(side_, triangle_.order - first);
    matrix_.routines().substitute(block, false, inverses_.data() + first * side_, side_, block.order);
  }
}

void TriangularFactor::substitute(bool transposed, Work* x, Count columns) const {
  matrix_.routines().substitute(triangle_, transposed, x, triangle_.order, columns);
}

void TriangularFactor::apply_inverses(bool transposed, Work* b, Work* x, Count columns) const {
  const Count n = triangle_.order;
  const Count blocks = divide_up(n, side_);
  const bool forward = triangle_.lower != transposed;
  for (Count k = 0; k < blocks; ++k) {
    const Count first = (forward ? k : blocks - 1 - k) * side_;
    const Count size = std::min(side_, n - first);
    // x_k = T_kk⁻¹ b_k
    matrix_.multiply_lines({inverses_.data() + first * side_, size, size, side_}, transposed,
                           {b + first, n, x + first, n, columns});
    if (k == blocks - 1) return;
    // b_j -= T_jk x_k, for all the blocks j that remain
    const Count rest = forward ? first + size : 0;
    const Count remaining = forward ? n - rest : first;
    const Lines panel = transposed ? Lines{at(first, rest), size, remaining, triangle_.stride}
                                   : Lines{at(rest, first), remaining, size, triangle_.stride};
    matrix_.multiply_lines(panel, transposed, {x + first, n, b + rest, n, columns, -1, true});
  }
}

}  // namespace warmsolve::solvers::WS_TYPE
