#pragma once

// Products with a packed matrix. The caller's epilogue takes each row's result, so vector updates and dot
// products happen in the kernel that already holds the data. Both forms can be recorded, and in lockstep the
// columns share one reading of the matrix.

#include <type_traits>

#include "solvers/matrix/packed.hpp"

namespace warmsolve::solvers::WS_FIELD {

template <class Value, class Work>
using Wider = std::conditional_t<(sizeof(Value) > sizeof(Work)), Value, Work>;

/// An epilogue that reads more than `beside`: use(i, product, beside, read(i)). A block's kernel then reads
/// for several rows before it writes any.
template <class Read, class Use>
struct Reading {
  Read read;
  Use use;

  template <class Result, class Work>
  WS_KERNEL auto operator()(Index i, Result product, Work beside) const {
    return use(i, product, beside, read(i));
  }
};

template <class Read, class Use>
Reading<Read, Use> reading(Read read, Use use) {
  return {read, use};
}

/// One column's arguments to multiply().
template <class Work, class Epilogue, class Finish>
struct ProductColumn {
  const int* gate;
  const Work* x;
  const Work* beside;
  Epilogue epilogue;
  Finish finish;
};

}  // namespace warmsolve::solvers::WS_FIELD

#ifdef __CUDACC__
#include "solvers/matrix/cuda/block_product.cuh"
#else
#include "solvers/matrix/cpu/product.hpp"
#endif

namespace warmsolve::solvers::WS_FIELD {

template <class T, class Result, class Value, int kRun = 1, class Column>
void multiply_stored(Queue& queue, const Packed& a, const Column& column) {
  if constexpr (kRun == 1 && sizeof(Wider<Value, Result>) == 4) {
    if (a.run == kLongRun) return multiply_stored<T, Result, Value, kLongRun>(queue, a, column);
  }
  if (queue.steps() == nullptr) return multiply_column<T, Result, Value, kRun>(queue, a, column);
  put_off(queue, multiply_block<T, Result, Value, kRun, Column>, &a, column);
}

/// Calls epilogue(i, (A x)_i, beside_i) for each row, and finish(total) on the sum of what it returns, as
/// reduce() does. `beside` is read early, with x; null stands for zeros. Nothing may write to x, which must
/// be of floats if the matrix has long runs. The epilogue's product is a Work, or an AtLeast if that is
/// wider; the arithmetic is in the wider of that type and the matrix's.
template <class T, class AtLeast = Narrow, class Work, class Epilogue, class Finish>
void multiply(Queue& queue, const Packed& a, const Work* x, const Work* beside, Epilogue epilogue,
              Finish finish) {
  using Result = Wider<AtLeast, Work>;
  const ProductColumn<Work, Epilogue, Finish> column{queue.gate(), x, beside, epilogue, finish};
  if (a.precision == Precision::full) {
    multiply_stored<T, Result, Scalar>(queue, a, column);
  } else if (a.precision == Precision::single) {
    multiply_stored<T, Result, Narrow>(queue, a, column);
  } else if constexpr (RealNumber<Work>) {
    multiply_stored<T, Result, Half>(queue, a, column);
  }
}

template <class Work, class Epilogue>
void multiply(Queue& queue, const Packed& a, const Work* x, const Work* beside, Epilogue epilogue) {
  multiply<NoTotals>(queue, a, x, beside, epilogue, NoTotals{});
}

}  // namespace warmsolve::solvers::WS_FIELD
