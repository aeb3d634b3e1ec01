#include "solvers/krylov/ported.hpp"

namespace warmsolve::solvers::WS_TYPE {

void complete(Queue& queue, Index n, Preconditioner& preconditioner, Work* z) {
  if (is_pointwise(preconditioner.port())) return;
  preconditioner.apply(nullptr);
  for_each_with(preconditioner.port(), queue, n,
                [=] WS_KERNEL(Index i, auto port) { z[i] = port.get(i, z + i); });
}

void precondition(Queue& queue, Index n, Preconditioner& preconditioner, double scale, const Work* v,
                  Work* z) {
  for_each_with(preconditioner.port(), queue, n,
                [=] WS_KERNEL(Index i, auto port) { feed(port, i, static_cast<Work>(scale * v[i]), z); });
  complete(queue, n, preconditioner, z);
}

}  // namespace warmsolve::solvers::WS_TYPE
