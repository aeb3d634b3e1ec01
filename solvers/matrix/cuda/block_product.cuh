#pragma once

// The product with a block of columns. A warp decodes a batch of a slice once, and applies it to a group of
// columns at a time, whose reads of x are all in flight together.

#include <cstdint>
#include <type_traits>

#include "solvers/matrix/cuda/batch.cuh"

namespace warmsolve::solvers::WS_FIELD {

/// A warp for each column, where a reduction ends.
inline constexpr int kBlockProductThreads = kWidestBlock * kWarp;

/// A value for each column, in registers. Those cannot be indexed at run time, so the group in hand is always
/// at the front, and turn() brings up the next.
template <class T, int kGroup>
struct Carousel {
  T values[kWidestBlock];

  __device__ void turn() {
    const Carousel before = *this;
#pragma unroll
    for (int k = 0; k < kWidestBlock; ++k) values[k] = before.values[(k + kGroup) % kWidestBlock];
  }
};

/// As combine_in_grid(), with warp k at work on column k.
template <class T, class Column>
__device__ void combine_columns(const T (&subtotals)[kWidestBlock], unsigned open, std::uint64_t* slots,
                                const PerColumn<Column>& columns) {
  __shared__ T per_warp[kWidestBlock][kWidestBlock];
  const unsigned lane = threadIdx.x % kWarp;
  const unsigned warp = threadIdx.x / kWarp;
#pragma unroll
  for (int k = 0; k < kWidestBlock; ++k) {
    const T subtotal = combine_in_warp(subtotals[k]);
    if (lane == 0) per_warp[k][warp] = subtotal;
  }
  __syncthreads();
  if ((open >> warp & 1) == 0) return;
  slots += warp * kSlotsOfColumn;
  const unsigned others = gridDim.x - 1;
  T total = lane < kWidestBlock ? per_warp[warp][lane] : T::neutral();
  for (unsigned block = lane; blockIdx.x == others && block < others; block += kWarp)
    total.include(take_published<T>(slots, block));
  total = combine_in_warp(total);
  if (lane != 0) return;
  if (blockIdx.x < others) return publish(total, slots);
  columns[warp].finish(total);
}

template <class T, class Result, class Value, int kRun, class Work, class Epilogue, class Finish>
__global__ void __launch_bounds__(kBlockProductThreads, 2)
    block_product_kernel(std::uint64_t* slots, PackedView<Value> a, bool streaming,
                         const __grid_constant__ PerColumn<ProductColumn<Work, Epilogue, Finish>> columns) {
  using Sum = Wider<Value, Result>;
  constexpr bool kReduces = !std::is_same_v<T, NoTotals>;
  constexpr int kGroup = sizeof(Sum) > 8 ? 1 : kRun * sizeof(Sum) > 4 ? 2 : 4;
  const int lane = threadIdx.x % kWarp;
  const auto warps = static_cast<Index>(gridDim.x * kWidestBlock);
  const MatrixReader reader(streaming);
  Index s = warp_index();

  allow_next_kernel();
  Slice slice = load_slice(a, s);
  Slice next = load_slice(a, s + warps);
  Batch<Value, kRun> batch;
  batch.load(a, reader, slice, 0, lane);
  await_previous_kernel();
  const unsigned open = __ballot_sync(kAllLanes, lane < columns.count && read_gate(columns[lane].gate) == 0);
  if (open == 0) return;

  Carousel<Sum, kGroup> sums{};
  [[maybe_unused]] Carousel<T, kGroup> subtotals;
  if constexpr (kReduces) {
#pragma unroll
    for (T& subtotal : subtotals.values) subtotal = T::neutral();
  }
  for (Index step = 0; s < a.slice_count;) {
    std::uint32_t places[kBatch];
    Sum values[kBatch][kRun];
#pragma unroll
    for (int slot = 0; slot < kBatch; ++slot) {
      places[slot] = batch.column(slot);
#pragma unroll
      for (int k = 0; k < kRun; ++k) values[slot][k] = static_cast<Sum>(batch.values[k][slot]);
    }
    step += kBatch;
    const bool ends = step >= slice.steps();
    const int lanes = 1 << slice.lane_bits();
    const Index row = slice.first_row + (lane >> slice.lane_bits());
    const bool writes = ends && (lane & (lanes - 1)) == 0 && row < a.rows;
    if (ends) {
      s += warps;
      slice = next;
      step = 0;
    }
    next = load_slice(a, s + warps);
    batch.load(a, reader, slice, step, lane);

#pragma unroll 1
    for (int first = 0; first < kWidestBlock; first += kGroup) {
      if (const unsigned live = open >> first & ((1U << kGroup) - 1); live != 0) {
        Work gathered[kGroup][kBatch][kRun];
        Work beside[kGroup];
#pragma unroll
        for (int c = 0; c < kGroup; ++c) {
          // A closed column reads along with an open one, which takes neither a branch nor more memory.
          const auto& column = columns[first + ((live >> c & 1) != 0 ? c : __ffs(live) - 1)];
#pragma unroll
          for (int k = 0; k < kBatch * kRun; ++k)
            gathered[c][k / kRun][k % kRun] = (column.x + places[k / kRun])[k % kRun];
          beside[c] = writes && column.beside != nullptr ? column.beside[row] : 0;
        }
#pragma unroll
        for (int c = 0; c < kGroup; ++c) {
#pragma unroll
          for (int k = 0; k < kBatch * kRun; ++k)
            sums.values[c] += values[k / kRun][k % kRun] * gathered[c][k / kRun][k % kRun];
        }
        if (ends) {
          for (int distance = lanes >> 1; distance > 0; distance >>= 1) {
#pragma unroll
            for (int c = 0; c < kGroup; ++c) sums.values[c] += exchange_lanes(sums.values[c], distance);
          }
#pragma unroll
          for (int c = 0; c < kGroup; ++c) {
            const auto product = static_cast<Result>(sums.values[c]);
            sums.values[c] = 0;
            if (!writes || (live >> c & 1) == 0) continue;
            if constexpr (kReduces) {
              subtotals.values[c].include(columns[first + c].epilogue(row, product, beside[c]));
            } else {
              columns[first + c].epilogue(row, product, beside[c]);
            }
          }
        }
      }
      sums.turn();
      if constexpr (kReduces) {
        if (ends) subtotals.turn();
      }
    }
  }
  if constexpr (kReduces) combine_columns(subtotals.values, open, slots, columns);
}

template <class T, class Result, class Value, int kRun, class Work, class Epilogue, class Finish>
void launch_block_product(Queue& queue, const Packed& a,
                          const PerColumn<ProductColumn<Work, Epilogue, Finish>>& columns) {
  constexpr auto kernel = block_product_kernel<T, Result, Value, kRun, Work, Epilogue, Finish>;
  launch_now<kernel>(
      queue,
      resident_grid<kernel, kBlockProductThreads>(queue, a.slices.size() * kWarp, 1, kBlockProductThreads),
      queue.native().slots, a.view<Value>(), is_streamed(queue, a), columns);
}

/// Each step's subject is the matrix, and its task a Column.
template <class T, class Result, class Value, int kRun, class Column>
void multiply_block(Queue& queue, std::span<const Step* const> steps) {
  PerColumn<Column> columns;
  for (const Step* step : steps) columns.add(step->task<Column>());
  launch_block_product<T, Result, Value, kRun>(queue, *static_cast<const Packed*>(steps[0]->subject),
                                               columns);
}

}  // namespace warmsolve::solvers::WS_FIELD
