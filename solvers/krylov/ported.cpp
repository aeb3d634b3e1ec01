#include "solvers/krylov/ported.hpp"

namespace warmsolve::solvers::WS_TYPE {
namespace {

constexpr VectorKernel kTakeResult{"VecPointwiseMult", {.vectors = 1}, VectorKernel::gets};
constexpr VectorKernel kFeedScaled{"VecScale", {.vectors = 1, .flops = 1}, VectorKernel::feeds};

}  // namespace

void complete(Queue& queue, Index n, Preconditioner& preconditioner, Work* z) {
  if (is_pointwise(preconditioner.port())) return;
  preconditioner.apply(nullptr);
  const VectorEvents event(queue, n, preconditioner.port());
  for_each_with(preconditioner.port(), event(kTakeResult), n,
                [=] WS_KERNEL(Index i, auto port) { z[i] = port.get(i, z + i); });
}

void precondition(Queue& queue, Index n, Preconditioner& preconditioner, double scale, const Work* v,
                  Work* z) {
  const VectorEvents event(queue, n, preconditioner.port());
  for_each_with(preconditioner.port(), event(kFeedScaled), n,
                [=] WS_KERNEL(Index i, auto port) { feed(port, i, static_cast<Work>(scale * v[i]), z); });
  complete(queue, n, preconditioner, z);
}

}  // namespace warmsolve::solvers::WS_TYPE
