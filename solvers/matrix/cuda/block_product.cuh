#pragma once

// The product with a block of columns, in rounds of one slice a warp. First each warp multiplies its slice by
// all the columns, into shared memory. Then warp k takes column k's epilogue through the round's rows.

#include <cstdint>
#include <type_traits>

#include "solvers/matrix/cuda/batch.cuh"
#include "solvers/matrix/cuda/block_gather.cuh"
#include "solvers/matrix/cuda/product.cuh"

namespace warmsolve::solvers::WS_FIELD {

inline constexpr int kRoundSlices = kWidestBlock;
inline constexpr int kRoundThreads = kRoundSlices * kWarp;

template <int kFirst, int kCount, int kColumns, class Value, class Gather, class Sum>
__device__ void add_slots(const Batch<Value>& batch, const Gather& x, Sum (&sums)[kWidestBlock]) {
#pragma unroll
  for (int slot = kFirst; slot < kFirst + kCount; ++slot) {
    const auto value = static_cast<Sum>(batch.values[slot]);
    const auto row = x.template row<kColumns>(batch.column(slot));
#pragma unroll
    for (int c = 0; c < kColumns; ++c) sums[c] += value * row[c];
  }
}

/// `left` steps of the slice remain. Loads overlap only within a branch, so in a full block the commonest
/// short rows have their own.
template <int kColumns, class Value, class Gather, class Sum>
__device__ void add_batch(const Batch<Value>& batch, Index left, const Gather& x, Sum (&sums)[kWidestBlock]) {
  if (kColumns == kWidestBlock && left == 7) return add_slots<0, 7, kColumns>(batch, x, sums);
  if (kColumns == kWidestBlock && left == 5) {
    add_slots<0, 4, kColumns>(batch, x, sums);
    return add_slots<6, 1, kColumns>(batch, x, sums);
  }
  if (left >= 4) add_slots<0, 4, kColumns>(batch, x, sums);
  if (left >= 7) return add_slots<4, 4, kColumns>(batch, x, sums);
  if ((left & 2) != 0) add_slots<4, 2, kColumns>(batch, x, sums);
  if ((left & 1) != 0) add_slots<6, 1, kColumns>(batch, x, sums);
}

/// `batch` comes with the slice's first steps, and leaves with those of the next. A row's results go to
/// products[column][row - first_row].
template <int kColumns, class Value, class Gather, class Result>
__device__ void multiply_slice(const PackedView<Value>& a, const MatrixReader& reader, Slice slice,
                               Slice next, Batch<Value>& batch, const Gather& x, Index first_row,
                               Result (&products)[kWidestBlock][kRoundThreads]) {
  const int lane = threadIdx.x % kWarp;
  Wider<Value, Result> sums[kWidestBlock]{};
  for (Index step = 0, left = slice.steps();; left -= kBatch) {
    const Batch<Value> current = batch;
    const bool ends = left <= kBatch;
    step += kBatch;
    Slice upcoming = slice;
    if (ends) upcoming = next;
    batch.load(a, reader, upcoming, ends ? 0 : step, lane);
    add_batch<kColumns>(current, left, x, sums);
    if (ends) break;
  }
  const int lanes = 1 << slice.lane_bits();
  for (int distance = lanes >> 1; distance > 0; distance >>= 1) {
#pragma unroll
    for (int c = 0; c < kColumns; ++c) sums[c] += exchange_lanes(sums[c], distance);
  }
  const Index row = slice.first_row + (lane >> slice.lane_bits());
  if ((lane & (lanes - 1)) != 0 || row >= a.rows) return;
#pragma unroll
  for (int c = 0; c < kColumns; ++c) products[c][row - first_row] = static_cast<Result>(sums[c]);
}

template <class Epilogue>
inline constexpr bool kIsReading = false;
template <class Read, class Use>
inline constexpr bool kIsReading<Reading<Read, Use>> = true;

template <class Epilogue>
struct ReadBy {
  using Type = int;
};
template <class Read, class Use>
struct ReadBy<Reading<Read, Use>> {
  using Type = decltype(std::declval<Read>()(0));
};

/// Everything is read before anything is written, so that the reads overlap.
template <class T, class Result, class Work, class Epilogue, class Finish>
__device__ void take_rows(const ProductColumn<Work, Epilogue, Finish>& column, const Result* products,
                          Index first_row, Index rows, [[maybe_unused]] T& subtotal) {
  const int lane = threadIdx.x % kWarp;
  const Epilogue epilogue = column.epilogue;
  const Work* given = column.beside;
  Work beside[kRoundSlices];
  [[maybe_unused]] typename ReadBy<Epilogue>::Type more[kRoundSlices];
#pragma unroll
  for (int k = 0; k < kRoundSlices; ++k) {
    const Index row = first_row + min(k * kWarp + lane, rows - 1);
    beside[k] = given != nullptr ? given[row] : 0;
    if constexpr (kIsReading<Epilogue>) more[k] = epilogue.read(row);
  }
#pragma unroll
  for (int k = 0; k < kRoundSlices; ++k) {
    const int place = k * kWarp + lane;
    if (place >= rows) break;
    const auto apply = [&] {
      if constexpr (kIsReading<Epilogue>) {
        return epilogue.use(first_row + place, products[place], beside[k], more[k]);
      } else {
        return epilogue(first_row + place, products[place], beside[k]);
      }
    };
    if constexpr (std::is_same_v<T, NoTotals>) {
      apply();
    } else {
      subtotal.include(apply());
    }
  }
}

/// As combine_in_grid(), for the calling warp's own total.
template <class T, class Finish>
__device__ void combine_warp_in_grid(T subtotal, std::uint64_t* slots, const Finish& finish) {
  const unsigned lane = threadIdx.x % kWarp;
  const unsigned others = gridDim.x - 1;
  for (unsigned block = lane; blockIdx.x == others && block < others; block += kWarp)
    subtotal.include(take_published<T>(slots, block));
  subtotal = combine_in_warp(subtotal);
  if (lane != 0) return;
  if (blockIdx.x < others) return publish(subtotal, slots);
  finish(subtotal);
}

/// As many thread blocks as leave each thread the registers that it needs.
template <class Sum>
inline constexpr int kBlocksAtOnce = sizeof(Sum) > 8   ? 1
                                     : sizeof(Sum) > 4 ? 2
                                                       : 3;

template <class T, class Result, class Value, class Gather, class Column>
__global__ void __launch_bounds__(kRoundThreads, kBlocksAtOnce<Wider<Value, Result>>)
    block_product_kernel(const __grid_constant__ PerColumn<const int*> gates, std::uint64_t* slots,
                         PackedView<Value> a, bool streaming, Gather x,
                         const __grid_constant__ PerColumn<Column> columns) {
  // A second buffer spares a barrier, which repays the L1 that it takes only if the epilogue also reduces.
  constexpr int kBuffers = !std::is_same_v<T, NoTotals> && sizeof(Result) <= 8 ? 2 : 1;
  __shared__ Result buffers[kBuffers][kWidestBlock][kRoundThreads];
  const int warp = __shfl_sync(kAllLanes, threadIdx.x / kWarp, 0);
  const MatrixReader reader(streaming);
  const auto stride = static_cast<Index>(gridDim.x * kRoundSlices);

  allow_next_kernel();
  auto round = static_cast<Index>(blockIdx.x * kRoundSlices);  // Its first slice.
  Slice slice = load_slice(a, round + warp);
  Slice next = load_slice(a, round + stride + warp);
  Batch<Value> batch;
  batch.load(a, reader, slice, 0, threadIdx.x % kWarp);
  await_previous_kernel();
  const unsigned open = open_columns(gates);
  if (open == 0) return;
  const bool is_open = (open >> warp & 1) != 0;

  T subtotal{};
  if constexpr (!std::is_same_v<T, NoTotals>) subtotal = T::neutral();
  for (int turn = 0; round < a.slice_count; round += stride, turn ^= kBuffers - 1) {
    auto& products = buffers[turn];
    const Index first_row = load_slice(a, round).first_row;
    const Index end_row = min(load_slice(a, round + kRoundSlices).first_row, a.rows);
    if (open >> kHalfBlock != 0) {
      multiply_slice<kWidestBlock>(a, reader, slice, next, batch, x, first_row, products);
    } else {
      multiply_slice<kHalfBlock>(a, reader, slice, next, batch, x, first_row, products);
    }
    slice = next;
    next = load_slice(a, round + 2 * stride + warp);
    __syncthreads();
    if (is_open && end_row > first_row)
      take_rows(columns[warp], products[warp], first_row, end_row - first_row, subtotal);
    if (kBuffers == 1) __syncthreads();
  }
  if constexpr (!std::is_same_v<T, NoTotals>) {
    if (is_open) combine_warp_in_grid(subtotal, slots + warp * kSlotsOfColumn, columns[warp].finish);
  }
}

template <class T, class Result, class Value, class Gather, class Column>
void launch_block_product(Queue& queue, const Packed& a, const PerColumn<const int*>& gates, const Gather& x,
                          const PerColumn<Column>& columns) {
  constexpr auto kernel = block_product_kernel<T, Result, Value, Gather, Column>;
  LaunchShape grid = resident_grid<kernel, kRoundThreads>(queue, a.slices.size() * kWarp, 1, kRoundThreads);
  // A round of a restriction reads so much of x that L1 holds only two.
  if (a.columns / 2 > a.rows)
    grid.blocks = std::min(grid.blocks, 2 * queue.native().card.properties.multiProcessorCount);
  launch_now<kernel>(queue, grid, gates, queue.native().slots, a.view<Value>(), is_streamed(queue, a), x,
                     columns);
}

/// Each step's subject is the matrix, and its task a Column.
template <class T, class Result, class Value, class Column>
void multiply_block(Queue& queue, std::span<const Step* const> steps) {
  using Work = std::remove_cvref_t<decltype(*Column::x)>;
  const Packed& a = *static_cast<const Packed*>(steps[0]->subject);
  PerColumn<Column> columns;
  PerColumn<const int*> gates;
  SeparateColumns<Work> separate;
  separate.x.fill(steps[0]->task<Column>().x);
  for (const Step* step : steps) {
    separate.x[columns.count] = step->task<Column>().x;
    columns.add(step->task<Column>());
    gates.add(step->gate);
  }
  if constexpr (sizeof(Work) < 16) {
    if (std::byte* room = steps.size() > 1 ? room_to_interleave<Work>(queue, a) : nullptr)
      return launch_block_product<T, Result, Value>(
          queue, a, gates, interleave<1>(queue, gates, separate, a.columns, room), columns);
  }
  // Half a block's work costs more than a second reading of short rows.
  if (steps.size() > (is_streamed(queue, a) ? 2U : 1U))
    return launch_block_product<T, Result, Value>(queue, a, gates, separate, columns);
  for (const Step* step : steps) multiply_column<T, Result, Value>(queue, a, step->task<Column>());
}

}  // namespace warmsolve::solvers::WS_FIELD
