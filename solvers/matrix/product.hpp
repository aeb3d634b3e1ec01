#pragma once

// Products with a packed matrix. The caller's epilogue takes each row's result, so vector updates and dot
// products happen in the kernel that already holds the data. Both forms can be recorded.

#include <type_traits>

#include "solvers/matrix/packed.hpp"

namespace warmsolve::solvers::WS_DEVICE {

/// Stands for the totals and the finish of a product that reduces nothing.
struct NoTotals {};

template <class Value, class Work>
using Wider = std::conditional_t<(sizeof(Value) > sizeof(Work)), Value, Work>;

}  // namespace warmsolve::solvers::WS_DEVICE

#ifdef __CUDACC__
#include "solvers/matrix/cuda/product.cuh"
#else
#include "solvers/matrix/cpu/product.hpp"
#endif

namespace warmsolve::solvers::WS_DEVICE {

/// Calls epilogue(i, (A x)_i) for each row, and finish(total) on the sum of what it returns, as reduce()
/// does. The arithmetic is in the wider of the two types. Nothing may write to x.
template <class T, class Work, class Epilogue, class Finish>
void multiply(Queue& queue, const Packed& a, const Work* x, Epilogue epilogue, Finish finish) {
  if (a.precision == Precision::half) {
    multiply_slices<T>(queue, a, a.view<Half>(), x, epilogue, finish);
  } else if (a.precision == Precision::single) {
    multiply_slices<T>(queue, a, a.view<float>(), x, epilogue, finish);
  } else {
    multiply_slices<T>(queue, a, a.view<Scalar>(), x, epilogue, finish);
  }
}

template <class Work, class Epilogue>
void multiply(Queue& queue, const Packed& a, const Work* x, Epilogue epilogue) {
  multiply<NoTotals>(queue, a, x, epilogue, NoTotals{});
}

}  // namespace warmsolve::solvers::WS_DEVICE
