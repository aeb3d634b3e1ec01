#include "solvers/matrix/combine.hpp"

#include "solvers/matrix/product.hpp"

namespace warmsolve::solvers::WS_FIELD {

template <class Work>
void combine(Queue& queue, Work* y, const Packed& m, Term<Work> x, Term<Work> v, Term<Work> u, double* dot) {
  const auto row = reading([=] WS_KERNEL(Index i) -> Work { return u[i]; },
                           [=] WS_KERNEL(Index i, Work product, Work beside, Work u_i) -> Sums<1> {
                             const Work value = x.weight * product + v.weight * beside + u_i;
                             y[i] = value;
                             return {real_dot(value, beside)};
                           });
  const bool reads_u = u.vector != nullptr && u.vector != x.vector && u.vector != v.vector;
  const Event event(queue, "MatMult",
                    {.flops = u.vector != nullptr ? kRealFlops * 2 * m.rows : 0,
                     .bytes = reads_u ? 1.0 * m.rows * sizeof(Work) : 0,
                     .fused = u.vector != nullptr});
  if (dot == nullptr) return multiply(queue, m, x.vector, v.vector, row);
  multiply<Sums<1>>(queue, m, x.vector, v.vector, row,
                    [=] WS_KERNEL(const Sums<1>& total) { *dot = total[0]; });
}

template void combine(Queue&, Narrow*, const Packed&, Term<Narrow>, Term<Narrow>, Term<Narrow>, double*);
template void combine(Queue&, Scalar*, const Packed&, Term<Scalar>, Term<Scalar>, Term<Scalar>, double*);

}  // namespace warmsolve::solvers::WS_FIELD
