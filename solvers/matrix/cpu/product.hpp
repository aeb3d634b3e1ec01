#pragma once

#include <algorithm>
#include <array>
#include <span>
#include <type_traits>
#include <vector>

#include "solvers/matrix/cpu/values.hpp"

namespace warmsolve::solvers::WS_FIELD {

/// Adds the piece of kWidth steps that starts at `step` to each lane's sum. `stencil` may be null.
template <int kWidth, class Value, class Work, class Sum>
void add_piece(const PackedView<Value>& a, const Slice& slice, const Index* stencil, Index step,
               const Work* x, std::array<Sum, kSliceLanes>& sums) {
  constexpr int kEntries = kWidth * kSliceLanes;
  constexpr int kValueWidth = std::min(kWidth, kPiece<Value>);
  const Value* stored = a.values + Count{slice.first_step + step} * kSliceLanes;
  prefetch_ahead(stored, kEntries);
  std::array<float, kEntries> widened;
  const auto* values = as_numbers(stored, kEntries, widened.data());
  const auto add = [&](auto value_of_x) {
    for (int lane = 0; lane < kSliceLanes; ++lane) {
      Sum sum = sums[lane];
      for (int k = 0; k < kWidth; ++k) {
        const int place = (k - k % kValueWidth) * kSliceLanes + lane * kValueWidth + k % kValueWidth;
        sum += static_cast<Sum>(values[place]) * value_of_x(lane, k);
      }
      sums[lane] = sum;
    }
  };
  if (stencil != nullptr) {
    const Index* columns = stencil + place_in_stencil(slice.steps(), step, 0);
    return add([=, near = x + slice.first_row](int lane, int k) { return near[columns[lane * 4 + k]]; });
  }
  std::array<const Work*, kWidth> near;
  for (int k = 0; k < kWidth; ++k) near[k] = x + a.bases[slice.first_step + step + k];
  const std::uint16_t* low = a.low + Count{slice.first_step + step} * kSliceLanes;
  prefetch_ahead(low, kEntries);
  if (slice.first_high_step < 0) return add([&](int lane, int k) { return near[k][low[lane * kWidth + k]]; });
  const std::uint16_t* high = a.high + Count{slice.first_high_step + step} * kSliceLanes;
  add([&](int lane, int k) {
    return near[k][(Index{high[lane * kWidth + k]} << 16) + low[lane * kWidth + k]];
  });
}

/// The results of the slice's rows, first row first.
template <class Sum, class Value, class Work>
std::array<Sum, kSliceLanes> slice_product(const PackedView<Value>& a, const Slice& slice,
                                           const Index* stencil, const Work* x) {
  std::array<Sum, kSliceLanes> sums{};
  const Index steps = slice.steps();
  for (Index step = 0; step + 4 <= steps; step += 4) add_piece<4>(a, slice, stencil, step, x, sums);
  if ((steps & 2) != 0) add_piece<2>(a, slice, stencil, steps & -4, x, sums);
  if ((steps & 1) != 0) add_piece<1>(a, slice, stencil, steps - 1, x, sums);
  for (int bit = 1; bit <= slice.lane_bits(); ++bit) {
    for (int k = 0; k < (kSliceLanes >> bit); ++k) sums[k] = sums[2 * k] + sums[2 * k + 1];
  }
  return sums;
}

/// Gives a slice's rows to the column's epilogue, and returns the sum of what that returns.
template <class T, class Result, class Value, class Column>
T multiply_slice(const PackedView<Value>& a, StencilView stencils, Count s, const Column& column) {
  const Slice slice = a.slices[s];
  const Index* stencil = stencils.columns != nullptr ? stencils.batch(stencils.first_batches[s]) : nullptr;
  const auto sums = slice_product<Wider<Value, Result>>(a, slice, stencil, column.x);
  const Index rows = std::min(kSliceLanes >> slice.lane_bits(), a.rows - slice.first_row);
  T subtotal{};
  if constexpr (!std::is_same_v<T, NoTotals>) subtotal = T::neutral();
  const auto epilogue = column.epilogue;
  const auto* beside = column.beside;
  for (Index k = 0, i = slice.first_row; k < rows; ++k, ++i) {
    const auto take = [&] {
      return epilogue(i, static_cast<Result>(sums[k]), beside != nullptr ? beside[i] : 0);
    };
    if constexpr (std::is_same_v<T, NoTotals>) {
      take();
    } else {
      subtotal.include(take());
    }
  }
  return subtotal;
}

/// The totals of each column of a block.
template <class T>
struct ColumnTotals {
  std::array<T, kWidestBlock> of;

  static ColumnTotals neutral() {
    ColumnTotals totals;
    totals.of.fill(T::neutral());
    return totals;
  }
  void include(const ColumnTotals& other) {
    for (int k = 0; k < kWidestBlock; ++k) of[k].include(other.of[k]);
  }
};

/// A stretch of slices stays in the cache while each column takes its turn.
template <class T, class Result, class Value, class Column>
void multiply_columns(Queue& queue, const Packed& matrix, std::span<const Column* const> columns) {
  constexpr Count kStretchEntries = 4096;
  const Count slices = matrix.slices.size();
  const Count stretch = divide_up(kStretchEntries, matrix.low.size() / slices + kSliceLanes);
  const auto each_stretch = [=, a = matrix.view<Value>(), stencils = matrix.stencils.view()](Count k) {
    std::conditional_t<std::is_same_v<T, NoTotals>, NoTotals, ColumnTotals<T>> totals{};
    if constexpr (!std::is_same_v<T, NoTotals>) totals = ColumnTotals<T>::neutral();
    for (std::size_t c = 0; c < columns.size(); ++c) {
      for (Count s = k * stretch; s < std::min(slices, (k + 1) * stretch); ++s) {
        [[maybe_unused]] const T subtotal = multiply_slice<T, Result>(a, stencils, s, *columns[c]);
        if constexpr (!std::is_same_v<T, NoTotals>) totals.of[c].include(subtotal);
      }
    }
    return totals;
  };
  if constexpr (std::is_same_v<T, NoTotals>) {
    for_each(queue, divide_up(slices, stretch), each_stretch, kStretchEntries);
  } else {
    const auto finish = [&](const ColumnTotals<T>& totals) {
      for (std::size_t c = 0; c < columns.size(); ++c) columns[c]->finish(totals.of[c]);
    };
    reduce_here<ColumnTotals<T>>(queue, divide_up(slices, stretch), each_stretch, finish, kStretchEntries);
  }
}

template <class T, class Result, class Value, class Column>
void multiply_column(Queue& queue, const Packed& a, const Column& column) {
  multiply_columns<T, Result, Value, Column>(queue, a, std::array{&column});
}

/// Each step's subject is the matrix, and its task a Column.
template <class T, class Result, class Value, class Column>
void multiply_block(Queue& queue, std::span<const Step* const> steps) {
  std::vector<const Column*> open;
  for (const Step* step : steps) {
    if (step->gate == nullptr || *step->gate == 0) open.push_back(&step->task<Column>());
  }
  if (open.empty()) return;
  multiply_columns<T, Result, Value, Column>(queue, *static_cast<const Packed*>(steps[0]->subject), open);
}

}  // namespace warmsolve::solvers::WS_FIELD
