#include "solvers/dense/factors.hpp"

#include "solvers/panels.hpp"
#include "solvers/stopwatch.hpp"

namespace warmsolve::solvers::WS_TYPE {
namespace {

struct PivotSizes {
  double least;
  double largest;
};

PivotSizes survey_diagonal(Queue& queue, const Work* factors, Count n) {
  const auto sizes = total<Maxima<2>>(queue, n, [=] WS_KERNEL(Count k) {
    const double size = magnitude(Scalar(factors[k * (n + 1)]));
    return Maxima<2>{-size, size};
  });
  return {-sizes[0], sizes[1]};
}

void replace_zero_pivots(Queue& queue, Work* lu, Count n, double size) {
  for_each(queue, n, [=] WS_KERNEL(Count k) {
    if (lu[k * (n + 1)] == 0) lu[k * (n + 1)] = static_cast<Real>(size);
  });
}

}  // namespace

DenseFactors::DenseFactors(Queue& queue, DenseMatrix& matrix, bool may_be_definite)
    : queue_(queue), matrix_(matrix), order_(matrix.storage().length()), values_(queue, order_ * order_) {
  const bool cholesky = may_be_definite && factor("MatCholeskyFactor", 0.5);
  if (!cholesky) {
    pivots_ = Buffer<Count>(queue, order_);
    singular_ = !factor("MatLUFactor", 1);
  }
  const PivotSizes sizes = survey_diagonal(queue, values_.data(), order_);
  has_tiny_pivot_ = !(std::pow(sizes.least / sizes.largest, cholesky ? 2 : 1) > 1000 * kEpsilon);
  // The largest pivot's size leaves their unknowns near zero.
  if (singular_) replace_zero_pivots(queue, values_.data(), order_, sizes.largest > 0 ? sizes.largest : 1);
}

bool DenseFactors::factor(const char* event, double share_of_lu) {
  Routines& routines = matrix_.routines();
  const double flops = share_of_lu * kRealFlops * 2 / 3 * std::pow(order_, 3);
  const Stopwatch factoring;
  queue_.copy(values_.data(), matrix_.storage().resident().values, values_.bytes());
  const bool complete = routines.factor(view());
  events_.push_back({.name = event,
                     .count = 1,
                     .wall_ms = factoring.ms(),
                     .flops = complete || !pivots_.empty() ? flops : 0});
  return complete;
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
