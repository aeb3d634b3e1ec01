#pragma once

// How a block product reads x. Each form has add<kColumns>(sums, place, values), which adds a run of the
// matrix, times the first kColumns columns' values from `place` on, to their sums.

#include <array>
#include <cstdint>

#include "solvers/matrix/packed.hpp"

namespace warmsolve::solvers::WS_FIELD {

/// Each column where it lies: a load for every value.
template <class Work>
struct SeparateColumns {
  std::array<const Work*, kWidestBlock> x;  ///< An absent column repeats another.

  template <int kColumns, int kRun, class Sum>
  __device__ void add(Sum (&sums)[kWidestBlock], std::uint32_t place, const Sum (&values)[kRun]) const {
#pragma unroll
    for (int c = 0; c < kColumns; ++c) {
#pragma unroll
      for (int k = 0; k < kRun; ++k) sums[c] += values[k] * (x[c] + place)[k];
    }
  }
};

/// A copy of x in which a row's neighbouring columns share one load of 16 bytes. It repays the copying where
/// each value is read many times.
template <class Work>
struct InterleavedColumns {
  static constexpr int kWidth = 16 / sizeof(Work);
  static constexpr int kPanels = kWidestBlock / kWidth;
  struct alignas(16) Cell {
    Work columns[kWidth];
  };

  std::array<Cell*, kPanels> panels;

  InterleavedColumns(std::byte* memory, Index rows) {
    for (int p = 0; p < kPanels; ++p) panels[p] = reinterpret_cast<Cell*>(memory) + Count{p} * rows;
  }

  template <int kColumns>
  __device__ void copy_row(const SeparateColumns<Work>& from, Count i) const {
    Cell cells[kColumns / kWidth];
#pragma unroll
    for (int c = 0; c < kColumns; ++c) cells[c / kWidth].columns[c % kWidth] = from.x[c][i];
#pragma unroll
    for (int p = 0; p < kColumns / kWidth; ++p) panels[p][i] = cells[p];
  }

  template <int kColumns, int kRun, class Sum>
  __device__ void add(Sum (&sums)[kWidestBlock], std::uint32_t place, const Sum (&values)[kRun]) const {
#pragma unroll
    for (int p = 0; p < kColumns / kWidth; ++p) {
#pragma unroll
      for (int k = 0; k < kRun; ++k) {
        const Cell cell = (panels[p] + place)[k];
#pragma unroll
        for (int c = 0; c < kWidth; ++c) sums[p * kWidth + c] += values[k] * cell.columns[c];
      }
    }
  }
};

/// A bit for each column whose gate is open. The whole warp calls it.
__device__ inline unsigned open_columns(const PerColumn<const int*>& gates) {
  const int lane = threadIdx.x % kWarp;
  return __ballot_sync(kAllLanes, lane < gates.count && read_gate(gates[lane]) == 0);
}

/// Kernels do half the work unless a column in the block's second half is open.
inline constexpr int kHalfBlock = kWidestBlock / 2;

template <class Work>
__global__ void __launch_bounds__(kLargeBlock)
    interleave_kernel(const __grid_constant__ PerColumn<const int*> gates, Count rows,
                      SeparateColumns<Work> from, InterleavedColumns<Work> to) {
  allow_next_kernel();
  await_previous_kernel();
  const unsigned open = open_columns(gates);
  for (Count i = thread_index(); open != 0 && i < rows; i += thread_count()) {
    if (open >> kHalfBlock != 0) {
      to.template copy_row<kWidestBlock>(from, i);
    } else {
      to.template copy_row<kHalfBlock>(from, i);
    }
  }
}

/// Null where a copy would not pay, or there is no room for one. It is allocated at the first product that
/// is not being recorded.
template <class Work>
std::byte* room_to_interleave(Queue& queue, const Packed& a) {
  constexpr Count kLeastReads = 24;         // Of each value of x.
  constexpr Count kLeastEntries = 500'000;  // Below this, another launch costs more than it saves.
  const Count entries = a.low.size();
  if (a.run == 1 && (entries < kLeastEntries || entries < kLeastReads * a.columns)) return nullptr;
  const Count bytes = Count{a.columns} * kWidestBlock * sizeof(Work);
  if (a.interleaved.empty() && !queue.native().recording && queue.budget().free() > 2 * bytes)
    a.interleaved = Buffer<std::byte>(queue, bytes);
  return a.interleaved.bytes() >= bytes ? a.interleaved.data() : nullptr;
}

}  // namespace warmsolve::solvers::WS_FIELD
