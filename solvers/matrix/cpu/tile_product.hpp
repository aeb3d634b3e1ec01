#pragma once

#include <algorithm>
#include <array>

#include "solvers/matrix/cpu/values.hpp"
#include "solvers/matrix/tile_product.hpp"

namespace warmsolve::solvers::WS_FIELD {

template <class Value, class Result, class Work>
void multiply_tile_slice(const PackedView<Value>& a, const Slice& slice, const Work* x,
                         TileProducts<Result> products) {
  using Sum = Wider<Value, Result>;
  using Stored = Wider<Value, float>;
  constexpr int kEntries = kTileArea * kSliceLanes;
  std::array<std::array<Sum, kTile>, kSliceLanes> sums{};
  for (Index step = 0; step < slice.steps(); ++step) {
    const Value* given = a.values + place_in_tiles<Value>(slice.first_step + step, 0, 0);
    prefetch_ahead(given, kEntries);
    std::array<float, kEntries> widened;
    const Stored* values = as_numbers(given, kEntries, widened.data());
    const Work* near = x + Count{kTile} * a.bases[slice.first_step + step];
    const std::uint16_t* low = a.low + Count{slice.first_step + step} * kSliceLanes;
    const std::uint16_t* high =
        slice.first_high_step < 0 ? nullptr : a.high + Count{slice.first_high_step + step} * kSliceLanes;
    for (int lane = 0; lane < kSliceLanes; ++lane) {
      const Work* three = near + kTile * (low[lane] + (high != nullptr ? Count{high[lane]} << 16 : 0));
#pragma GCC unroll 3
      for (int down = 0; down < kTile; ++down) {
        const auto term = [&](int across) {
          return static_cast<Sum>(values[place_in_tiles<Value>(0, down * kTile + across, lane)]) *
                 three[across];
        };
        sums[lane][down] += term(0) + term(1) + term(2);
      }
    }
  }
  const int lanes = 1 << slice.lane_bits();
  for (Index lane = 0, row = slice.first_row; lane < kSliceLanes && row < a.rows; lane += lanes, ++row) {
    for (int down = 0; down < kTile; ++down) {
      Sum sum = 0;
      for (int k = 0; k < lanes; ++k) sum += sums[lane + k][down];
      products.values[down * products.tiles + row] = static_cast<Result>(sum);
    }
  }
}

/// A slice stays in the cache while each column takes its turn.
template <class Value, class Result, class Work>
void multiply_stored_tiles(Queue& queue, const Packed& matrix, std::span<const TileOperand<Work>> operands,
                           TileProducts<Result> products) {
  for_each(
      queue, matrix.slices.size(),
      [=, a = matrix.view<Value>()](Count s) {
        for (int k = 0; k < products.columns; ++k) {
          if (operands[k].gate == nullptr || *operands[k].gate == 0)
            multiply_tile_slice(a, a.slices[s], operands[k].x, products.column(k));
        }
      },
      matrix.stored_values() / matrix.slices.size());
}

}  // namespace warmsolve::solvers::WS_FIELD
