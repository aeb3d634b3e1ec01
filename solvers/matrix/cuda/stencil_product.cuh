#pragma once

// A product with stencils. Those come from L1, so x is requested together with the values. A turn then waits
// for memory only once, and more warps take the place of loading ahead.

#include <array>
#include <utility>

#include "solvers/matrix/cuda/batch.cuh"

namespace warmsolve::solvers::WS_FIELD {

/// `x` starts at the slice's first row. `left` steps remain from `first_step` on.
template <bool kFull, class Value, class Work, class Sum>
__device__ void add_stencil_batch(const MatrixReader& reader, const Value* all_values, Index first_step,
                                  Index left, const Index* batch, const Work* x, int lane, Sum& sum) {
  Slots<Value> values;
  values.template load<kFull>(reader, all_values, first_step, left, lane);
  const auto* pieces = reinterpret_cast<const int4*>(batch) + lane;
  const auto columns = recast<std::array<Index, kBatch>>(std::array{__ldg(pieces), __ldg(pieces + kWarp)});
  constexpr int kSlots = kFull ? kBatch : kBatch - 1;
  Work gathered[kSlots];
#pragma unroll
  for (int slot = 0; slot < kSlots; ++slot) gathered[slot] = x[columns[slot]];
#pragma unroll
  for (int slot = 0; slot < kSlots; ++slot) sum += static_cast<Sum>(values[slot]) * gathered[slot];
}

/// The blocks of a multiprocessor that leave a thread the registers for a batch and for the totals, a T.
template <class T, class Value, class Work, class Sum>
constexpr int stencil_blocks() {
  if (sizeof(Sum) > 8) return 1;
  if (sizeof(Work) > 4 || sizeof(T) > 16) return 2;
  return sizeof(Value) + sizeof(Sum) > 6 || sizeof(T) > 8 ? 3 : 4;
}

template <class T, class Result, class Value, class Work, class Epilogue, class Finish>
__global__ void __launch_bounds__(kLargeBlock, stencil_blocks<T, Value, Work, Wider<Value, Result>>())
    stencil_product_kernel(std::uint64_t* slots, PackedView<Value> a, StencilView stencils, bool streaming,
                           ProductColumn<Work, Epilogue, Finish> column) {
  constexpr bool kReduces = !std::is_same_v<T, NoTotals>;
  const int lane = threadIdx.x % kWarp;
  const auto warps = static_cast<Index>(gridDim.x * (blockDim.x / kWarp));
  const MatrixReader reader(streaming);
  const auto load_head = [&](Index s) {
    s = min(s, a.slice_count - 1);
    return std::pair(Slice{.first_step = a.slices[s].first_step, .shape = a.slices[s].shape},
                     stencils.first_batches[s]);
  };

  allow_next_kernel();
  Index s = warp_index();
  auto next = load_head(s);
  await_previous_kernel();

  [[maybe_unused]] T subtotal{};
  if constexpr (kReduces) subtotal = T::neutral();
  for (; s < a.slice_count; s += warps) {
    Index step = next.first.first_step;
    Index left = next.first.steps();
    Index batch = next.second;
    next = load_head(s + warps);
    const int closed = read_gate(column.gate);
    const Index row = s * kSliceLanes + lane;
    const Work beside = row < a.rows && column.beside != nullptr ? column.beside[row] : 0;
    const Work* x = column.x + s * kSliceLanes;
    asm("" : "+l"(x));  // Keeps this sum out of each slot's address.
    __builtin_assume(__isGlobal(x));
    Wider<Value, Result> sum = 0;
#pragma unroll 1
    for (; left >= kBatch; left -= kBatch, step += kBatch, ++batch)
      add_stencil_batch<true>(reader, a.values, step, left, stencils.batch(batch), x, lane, sum);
    if (left > 0) add_stencil_batch<false>(reader, a.values, step, left, stencils.batch(batch), x, lane, sum);
    if (closed != 0) return;
    if (row >= a.rows) continue;
    if constexpr (kReduces) {
      subtotal.include(column.epilogue(row, static_cast<Result>(sum), beside));
    } else {
      column.epilogue(row, static_cast<Result>(sum), beside);
    }
  }
  if constexpr (kReduces) {
    if (read_gate(column.gate) == 0) combine_in_grid(subtotal, slots, column.finish);
  }
}

template <class T, class Result, class Value, class Work, class Epilogue, class Finish>
void multiply_with_stencils(Queue& queue, const Packed& a,
                            const ProductColumn<Work, Epilogue, Finish>& column) {
  constexpr auto kernel = stencil_product_kernel<T, Result, Value, Work, Epilogue, Finish>;
  launch_now<kernel>(queue, resident_grid<kernel>(queue, a.slices.size() * kWarp), queue.native().slots,
                     a.view<Value>(), a.stencils.view(), is_streamed(queue, a), column);
}

}  // namespace warmsolve::solvers::WS_FIELD
