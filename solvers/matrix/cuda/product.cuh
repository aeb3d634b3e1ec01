#pragma once

// A warp takes a slice at a time. A product is a chain of dependent loads (slice, entries, x), so each link
// is requested a turn before it is needed.

#include <cstdint>
#include <type_traits>

#include "solvers/matrix/cuda/batch.cuh"
#include "solvers/matrix/cuda/stencil_product.cuh"
#include "solvers/matrix/cuda/tile_slice.cuh"

namespace warmsolve::solvers::WS_FIELD {

template <class T, class Result, class Value, class Work, class Epilogue, class Finish>
__global__ void __launch_bounds__(kLargeBlock, sizeof(Wider<Value, Result>) > 8 ? 1 : 2)
    product_kernel(const int* gate, std::uint64_t* slots, PackedView<Value> a, bool streaming, const Work* x,
                   const Work* beside, Epilogue epilogue, Finish finish) {
  using Sum = Wider<Value, Result>;
  constexpr bool kReduces = !std::is_same_v<T, NoTotals>;
  // Wide values keep enough bytes in flight with one batch, and leave no registers for two.
  constexpr bool kLoadsAhead = sizeof(Value) + sizeof(Sum) <= 10;
  const int lane = threadIdx.x % kWarp;
  const auto warps = static_cast<Index>(gridDim.x * (blockDim.x / kWarp));
  Index s = warp_index();
  const MatrixReader reader(streaming);

  // The matrix is constant, so its first batch is read while the previous kernel ends.
  allow_next_kernel();
  Slice slice = load_slice(a, s);
  Slice next = load_slice(a, s + warps);
  Batch<Value> batch;
  batch.load(a, reader, slice, 0, lane);
  await_previous_kernel();

  [[maybe_unused]] T subtotal{};
  if constexpr (kReduces) subtotal = T::neutral();
  Index step = 0;
  Sum sum = 0;
  while (s < a.slice_count) {
    Work gathered[kBatch];
    batch.gather(x, gathered);
    const int closed = read_gate(gate);  // Here, its latency hides behind that of x.
    step += kBatch;
    const bool ends = step >= slice.steps();
    const int lanes = 1 << slice.lane_bits();
    const Index row = slice.first_row + (lane >> slice.lane_bits());
    const bool writes = ends && (lane & (lanes - 1)) == 0 && row < a.rows;
    const Work beside_row = writes && beside != nullptr ? beside[row] : 0;
    if (ends) {
      s += warps;
      slice = next;
      step = 0;
    }
    next = load_slice(a, s + warps);
    const auto values = batch.values;
    if constexpr (kLoadsAhead) batch.load(a, reader, slice, step, lane);
    if (closed != 0) return;

#pragma unroll
    for (int k = 0; k < kBatch; ++k) sum += static_cast<Sum>(values[k]) * gathered[k];
    if constexpr (!kLoadsAhead) batch.load(a, reader, slice, step, lane);
    if (!ends) continue;
    for (int distance = lanes >> 1; distance > 0; distance >>= 1) sum += exchange_lanes(sum, distance);
    if (writes) {
      if constexpr (kReduces) {
        subtotal.include(epilogue(row, static_cast<Result>(sum), beside_row));
      } else {
        epilogue(row, static_cast<Result>(sum), beside_row);
      }
    }
    sum = 0;
  }
  if constexpr (kReduces) {
    if (read_gate(gate) == 0) combine_in_grid(subtotal, slots, finish);
  }
}

template <class T, class Value, class Epilogue, class Finish>
__global__ void __launch_bounds__(kTileThreads, 5)
    tile_column_kernel(std::uint64_t* slots, PackedView<Value> a, bool streaming,
                       ProductColumn<float, Epilogue, Finish> column) {
  constexpr bool kReduces = !std::is_same_v<T, NoTotals>;
  [[maybe_unused]] T subtotal{};
  if constexpr (kReduces) subtotal = T::neutral();
  const auto open = [&] { return read_gate(column.gate) == 0 ? 1U : 0U; };
  walk_tiles<1, float>(a, streaming, OneColumn<float>{column.x}, open,
                       [&](Index tile, int place, int lanes, const auto& sums) {
                         for (int down = place; down < kTile; down += lanes) {
                           const Index row = tile * kTile + down;
                           const float sum = down == 0 ? sums[0][0] : down == 1 ? sums[1][0] : sums[2][0];
                           const float beside = column.beside != nullptr ? column.beside[row] : 0;
                           if constexpr (kReduces) {
                             subtotal.include(column.epilogue(row, sum, beside));
                           } else {
                             column.epilogue(row, sum, beside);
                           }
                         }
                       });
  if constexpr (kReduces) {
    if (open() != 0) combine_in_grid(subtotal, slots, column.finish);
  }
}

/// Tiles and their epilogue in one kernel, for one column in single precision.
template <class T, class Value, class Epilogue, class Finish>
void multiply_tile_column(Queue& queue, const Packed& a,
                          const ProductColumn<float, Epilogue, Finish>& column) {
  constexpr auto kernel = tile_column_kernel<T, Value, Epilogue, Finish>;
  launch_now<kernel>(queue, resident_grid<kernel, kTileThreads>(queue, a.slices.size() * kWarp),
                     queue.native().slots, a.view<Value>(), is_streamed(queue, a), column);
}

template <class T, class Result, class Value, class Work, class Epilogue, class Finish>
void multiply_column(Queue& queue, const Packed& a, const ProductColumn<Work, Epilogue, Finish>& column) {
  if (a.stencils) return multiply_with_stencils<T, Result, Value>(queue, a, column);
  constexpr auto kernel = product_kernel<T, Result, Value, Work, Epilogue, Finish>;
  launch_now<kernel>(queue, resident_grid<kernel>(queue, a.slices.size() * kWarp), column.gate,
                     queue.native().slots, a.view<Value>(), is_streamed(queue, a), column.x, column.beside,
                     column.epilogue, column.finish);
}

}  // namespace warmsolve::solvers::WS_FIELD
