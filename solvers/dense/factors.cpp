#include "solvers/dense/factors.hpp"

#include "solvers/panels.hpp"

namespace warmsolve::solvers::WS_TYPE {
namespace {

/// They take the largest pivot's size, which leaves their unknowns near zero.
void replace_zero_pivots(Queue& queue, Work* lu, Count n) {
  const double largest = total<Maxima<1>>(
      queue, n, [=] WS_KERNEL(Count k) { return Maxima<1>{magnitude(Scalar(lu[k * (n + 1)]))}; })[0];
  for_each(queue, n, [=] WS_KERNEL(Count k) {
    if (lu[k * (n + 1)] == 0) lu[k * (n + 1)] = static_cast<Real>(largest > 0 ? largest : 1);
  });
}

}  // namespace

DenseFactors::DenseFactors(Queue& queue, DenseMatrix& matrix, bool may_be_definite)
    : queue_(queue), matrix_(matrix), order_(matrix.storage().length()), values_(queue, order_ * order_) {
  if (may_be_definite && factor("MatCholeskyFactor", 0.5)) return;
  pivots_ = Buffer<Count>(queue, order_);
  singular_ = !factor("MatLUFactor", 1);
  if (singular_) replace_zero_pivots(queue, values_.data(), order_);
}

bool DenseFactors::factor(const char* event, double share_of_lu) {
  Routines& routines = matrix_.routines();
  const double flops = share_of_lu * kRealFlops * 2 / 3 * std::pow(order_, 3);
  const Event factoring(queue_, event, {.flops = flops, .bytes = 2 * static_cast<double>(values_.bytes())});
  queue_.copy(values_.data(), matrix_.storage().resident().values, values_.bytes());
  return routines.factor(view());
}

void DenseFactors::solve(bool transposed, Work* x, Count columns) {
  const Event event(queue_, "MatSolve", cost_of_pass(order_, order_, columns));
  const bool across = matrix_.crosses(transposed);
  // A Hermitian matrix's transpose is its conjugate.
  const bool conjugated = across && pivots_.empty();
  if (conjugated) conjugate(queue_, x, order_ * columns);
  matrix_.routines().solve(view(), across && !conjugated, x, columns);
  if (conjugated) conjugate(queue_, x, order_ * columns);
}

PreconditionerInfo DenseFactors::info() const {
  return {.name = name(),
          .bytes = values_.bytes() + pivots_.bytes(),
          .factor_entries = pivots_.empty() ? order_ * (order_ + 1) / 2 : values_.size()};
}

}  // namespace warmsolve::solvers::WS_TYPE
