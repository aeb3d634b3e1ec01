#pragma once

// Products with a packed matrix. The caller's epilogue takes each row's result, so vector updates and dot
// products happen in the kernel that already holds the data. Both forms can be recorded.

#include <type_traits>

#include "solvers/matrix/packed.hpp"

namespace warmsolve::solvers::WS_FIELD {

/// Stands for the totals and the finish of a product that reduces nothing.
struct NoTotals {};

template <class Value, class Work>
using Wider = std::conditional_t<(sizeof(Value) > sizeof(Work)), Value, Work>;

}  // namespace warmsolve::solvers::WS_FIELD

#ifdef __CUDACC__
#include "solvers/matrix/cuda/product.cuh"
#else
#include "solvers/matrix/cpu/product.hpp"
#endif

namespace warmsolve::solvers::WS_FIELD {

/// Calls epilogue(i, (A x)_i, beside_i) for each row, and finish(total) on the sum of what it returns, as
/// reduce() does. `beside` is read early, with x; null stands for zeros. Nothing may write to x, which must
/// be of floats if the matrix has long runs. The epilogue's product is a Work, or an AtLeast if that is
/// wider; the arithmetic is in the wider of that type and the matrix's.
template <class T, class AtLeast = Narrow, class Work, class Epilogue, class Finish>
void multiply(Queue& queue, const Packed& a, const Work* x, const Work* beside, Epilogue epilogue,
              Finish finish) {
  using Result = Wider<AtLeast, Work>;
  if (a.precision == Precision::full) {
    multiply_slices<T, Result>(queue, a, a.view<Scalar>(), x, beside, epilogue, finish);
  } else if (a.precision == Precision::single) {
    multiply_slices<T, Result>(queue, a, a.view<Narrow>(), x, beside, epilogue, finish);
  } else if constexpr (RealNumber<Work>) {
    multiply_slices<T, Result>(queue, a, a.view<Half>(), x, beside, epilogue, finish);
  }
}

template <class Work, class Epilogue>
void multiply(Queue& queue, const Packed& a, const Work* x, const Work* beside, Epilogue epilogue) {
  multiply<NoTotals>(queue, a, x, beside, epilogue, NoTotals{});
}

}  // namespace warmsolve::solvers::WS_FIELD
