#pragma once

// Products with a packed matrix. The caller's epilogue takes each row's result, so vector updates and dot
// products happen in the kernel that already holds the data. Both forms can be recorded, and in lockstep the
// columns share one reading of the matrix.

#include <type_traits>

#include "solvers/matrix/packed.hpp"
#include "solvers/matrix/tile_product.hpp"
#include "solvers/ranks/border.hpp"

namespace warmsolve::solvers::WS_FIELD {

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

/// Calls use(static_cast<Value*>(nullptr)), where the matrix stores Values.
template <class Use>
void with_stored_type(const Packed& a, Use use) {
  if (a.precision == Precision::full) return use(static_cast<Scalar*>(nullptr));
  if (a.precision == Precision::single) return use(static_cast<Narrow*>(nullptr));
#ifndef WS_COMPLEX
  use(static_cast<Half*>(nullptr));
#endif
}

template <class T, class Result, class Value, class Column>
void multiply_stored(Queue& queue, const Packed& a, const Column& column) {
  if (queue.steps() == nullptr) return multiply_column<T, Result, Value>(queue, a, column);
  put_off(queue, multiply_block<T, Result, Value, Column>, &a, column);
}

template <class T, class Products, class Work, class Epilogue>
struct StoredRow {
  Products products;
  const Work* beside;
  Epilogue epilogue;

  WS_KERNEL auto operator()(Count i) const {
    const auto row = static_cast<Index>(i);
    return epilogue(row, products[row], beside != nullptr ? beside[row] : Work{0});
  }
};

/// The epilogue as a kernel of its own, after one that has left row i's result in products[i].
template <class T, class Products, class Work, class Epilogue, class Finish>
void take_products(Queue& queue, Index rows, Products products,
                   const ProductColumn<Work, Epilogue, Finish>& column) {
  const auto body = joined(StoredRow<T, Products, Work, Epilogue>{products, column.beside, column.epilogue});
  for_each_or_reduce<T>(queue, rows, body, column.finish);
}

/// Each step's subject is the matrix, and its task a Column.
template <class T, class Result, class Column>
void multiply_tiled_block(Queue& queue, std::span<const Step* const> steps) {
  using Work = std::remove_cvref_t<decltype(*Column::x)>;
  const Packed& a = *static_cast<const Packed*>(steps[0]->subject);
  std::vector<TileOperand<Work>> operands;
  operands.reserve(steps.size());
  for (const Step* step : steps) operands.push_back({step->gate, step->task<Column>().x});
  for (std::size_t done = 0; done < steps.size();) {
    const auto products = multiply_tiles<Result, Work>(queue, a, std::span(operands).subspan(done));
    Lockstep::run(queue, products.columns, [&](int k) {
      const Gate gate(queue, steps[done + k]->gate);
      take_products<T>(queue, a.rows, products.column(k), steps[done + k]->task<Column>());
    });
    done += products.columns;
  }
}

template <class T, class Result, class Work, class Epilogue, class Finish>
void multiply_tiled(Queue& queue, const Packed& a, const ProductColumn<Work, Epilogue, Finish>& column) {
  if (queue.steps() != nullptr)
    return put_off(queue, multiply_tiled_block<T, Result, ProductColumn<Work, Epilogue, Finish>>, &a, column);
#ifdef __CUDACC__
  // A cycle has a dozen such products, and would feel a second launch for each.
  if constexpr (std::is_same_v<Result, float>) {
    if (a.precision == Precision::half) return multiply_tile_column<T, Half>(queue, a, column);
    if (a.precision == Precision::single) return multiply_tile_column<T, float>(queue, a, column);
  }
#endif
  const TileOperand<Work> operand{column.gate, column.x};
  take_products<T>(queue, a.rows, multiply_tiles<Result, Work>(queue, a, {&operand, 1}), column);
}

/// Through the matrix's scratch, so in lockstep each column goes by itself.
template <class T, class Result, class Column>
void multiply_in_stages(Queue& queue, const Packed& a, const Column& column) {
  if (queue.steps() != nullptr)
    return run_later(queue, [&queue, &a, column] { multiply_in_stages<T, Result>(queue, a, column); });
  take_products<T>(queue, a.rows, multiply_with_border<Result>(queue, a, column.x), column);
}

/// It reads x and writes a vector like it. With `beside`, the epilogue takes one more term for each row.
inline Cost product_cost(const Queue& queue, const Packed& a, Count value_bytes, const void* x,
                         const void* beside) {
  const Count terms = a.entries + (beside != nullptr ? a.rows : 0);
  const Count values = Count{a.columns} + a.rows + (beside != nullptr && beside != x ? a.rows : 0);
  return {2 * kRealFlops * static_cast<double>(terms), static_cast<double>(values * value_bytes),
          static_cast<double>(a.bytes(queue.steps() != nullptr)), beside != nullptr};
}

/// Calls epilogue(i, (A x)_i, beside_i) for each row, and finish(total) on the sum of what it returns, as
/// reduce() does. `beside` is read early, with x; null stands for zeros. Nothing may write to x. The
/// epilogue's product is a Work, or an AtLeast if that is wider; the arithmetic is in the wider of that type
/// and the matrix's.
template <class T, class AtLeast = Narrow, class Work, class Epilogue, class Finish>
void multiply(Queue& queue, const Packed& a, const Work* x, const Work* beside, Epilogue epilogue,
              Finish finish) {
  using Result = Wider<AtLeast, Work>;
  const Event event(queue, "MatMult", product_cost(queue, a, sizeof(Work), x, beside));
  const ProductColumn<Work, Epilogue, Finish> column{queue.gate(), x, beside, epilogue, finish};
  if (a.border || a.cuts || (!std::is_same_v<T, NoTotals> && queue.comm() != nullptr))
    return multiply_in_stages<T, Result>(queue, a, column);
  if constexpr (!kComplex) {
    if (a.tile > 1) return multiply_tiled<T, Result>(queue, a, column);
  }
  with_stored_type(a, [&]<class Value>(Value*) { multiply_stored<T, Result, Value>(queue, a, column); });
}

template <class Work, class Epilogue>
void multiply(Queue& queue, const Packed& a, const Work* x, const Work* beside, Epilogue epilogue) {
  multiply<NoTotals>(queue, a, x, beside, epilogue, NoTotals{});
}

}  // namespace warmsolve::solvers::WS_FIELD
