#pragma once

// How a block product reads x. Each form has row<kColumns>(place): the first kColumns columns' values there.

#include <array>
#include <cstdint>

#include "solvers/matrix/tile_product.hpp"

namespace warmsolve::solvers::WS_FIELD {

/// Each column where it lies: a load for every value.
template <class Work>
struct SeparateColumns {
  std::array<const Work*, kWidestBlock> x;  ///< An absent column repeats another.

  template <int kColumns>
  __device__ std::array<Work, kColumns> row(std::uint32_t place) const {
    std::array<Work, kColumns> values;
#pragma unroll
    for (int c = 0; c < kColumns; ++c) values[c] = x[c][place];
    return values;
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
  __device__ void set_row(std::uint32_t place, const std::array<Work, kColumns>& values) const {
    const auto cells = recast<std::array<Cell, kColumns / kWidth>>(values);
#pragma unroll
    for (int p = 0; p < kColumns / kWidth; ++p) panels[p][place] = cells[p];
  }

  template <int kColumns>
  __device__ std::array<Work, kColumns> row(std::uint32_t place) const {
    std::array<Work, kColumns> values;
#pragma unroll
    for (int p = 0; p < kColumns / kWidth; ++p) {
      const Cell cell = panels[p][place];
#pragma unroll
      for (int c = 0; c < kWidth; ++c) values[p * kWidth + c] = cell.columns[c];
    }
    return values;
  }
};

/// A bit for each column whose gate is open. The whole warp calls it.
__device__ inline unsigned open_columns(const PerColumn<const int*>& gates) {
  const int lane = threadIdx.x % kWarp;
  return __ballot_sync(kAllLanes, lane < gates.count && read_gate(gates[lane]) == 0);
}

/// Kernels do half the work unless a column in the block's second half is open.
inline constexpr int kHalfBlock = kWidestBlock / 2;

template <int kSize, class Work>
__global__ void __launch_bounds__(kLargeBlock)
    interleave_kernel(const __grid_constant__ PerColumn<const int*> gates, Index rows,
                      SeparateColumns<Work> from, InterleavedColumns<Work> to) {
  allow_next_kernel();
  await_previous_kernel();
  const unsigned open = open_columns(gates);
  for (auto i = static_cast<Index>(thread_index()); open != 0 && i < rows; i += thread_count()) {
    const Index place = kSize == 1 ? i : place_in_planes(i, rows / kTile);
    if (open >> kHalfBlock != 0) {
      to.template set_row<kWidestBlock>(place, from.template row<kWidestBlock>(i));
    } else {
      to.template set_row<kHalfBlock>(place, from.template row<kHalfBlock>(i));
    }
  }
}

/// For a matrix whose entries are kSize wide.
template <int kSize, class Work>
InterleavedColumns<Work> interleave(Queue& queue, const PerColumn<const int*>& gates,
                                    const SeparateColumns<Work>& x, Index rows, std::byte* room) {
  constexpr auto kernel = interleave_kernel<kSize, Work>;
  const InterleavedColumns<Work> copy(room, rows);
  launch_now<kernel>(queue, resident_grid<kernel>(queue, rows), gates, rows, x, copy);
  return copy;
}

/// Null where a copy would not pay, or there is no room for one.
template <class Work>
std::byte* room_to_interleave(Queue& queue, const Packed& a) {
  constexpr Count kLeastReads = 24;         // Of each value of x.
  constexpr Count kLeastEntries = 500'000;  // Below this, another launch costs more than it saves.
  if (a.stored_values() < kLeastEntries || a.stored_values() < kLeastReads * a.columns) return nullptr;
  return block_scratch(queue, a, Count{a.columns} * kWidestBlock * sizeof(Work));
}

}  // namespace warmsolve::solvers::WS_FIELD
