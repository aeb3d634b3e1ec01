#pragma once

#include <algorithm>
#include <array>
#include <type_traits>

#include "solvers/matrix/packed.hpp"

namespace warmsolve::solvers::cpu {

/// Adds the piece of kWidth steps that starts at `step` to each lane's sum.
template <int kWidth, class Value, class Work, class Sum>
void add_piece(const PackedView<Value>& a, const Slice& slice, Index step, int in_run, const Work* x,
               std::array<Sum, kSliceLanes>& sums) {
  constexpr int kEntries = kWidth * kSliceLanes;
  constexpr int kValueWidth = std::min(kWidth, kPiece<Value>);
  const Count first = Count{slice.first_step + step} * kSliceLanes;
  std::array<Sum, kEntries> values;
  std::copy_n(a.values + (slice.first_value_step(a.run, in_run) + step) * kSliceLanes, kEntries,
              values.begin());
  std::array<const Work*, kWidth> near;
  for (int k = 0; k < kWidth; ++k) near[k] = x + in_run + a.bases[slice.first_step + step + k];
  const auto add = [&](auto offset) {
    for (int lane = 0; lane < kSliceLanes; ++lane) {
      Sum sum = sums[lane];
      for (int k = 0; k < kWidth; ++k) {
        const int value = (k - k % kValueWidth) * kSliceLanes + lane * kValueWidth + k % kValueWidth;
        sum += values[value] * near[k][offset(lane * kWidth + k)];
      }
      sums[lane] = sum;
    }
  };
  const std::uint16_t* low = a.low + first;
  if (slice.first_high_step < 0) return add([=](int place) { return low[place]; });
  const std::uint16_t* high = a.high + Count{slice.first_high_step + step} * kSliceLanes;
  add([=](int place) { return (Index{high[place]} << 16) + low[place]; });
}

/// The results of the slice's rows, first row first.
template <class Value, class Work, class Sum = Wider<Value, Work>>
std::array<Sum, kSliceLanes> slice_product(const PackedView<Value>& a, const Slice& slice, const Work* x) {
  std::array<Sum, kSliceLanes> sums{};
  const Index steps = slice.steps();
  for (int in_run = 0; in_run < a.run; ++in_run) {
    for (Index step = 0; step + 4 <= steps; step += 4) add_piece<4>(a, slice, step, in_run, x, sums);
    if ((steps & 2) != 0) add_piece<2>(a, slice, steps & -4, in_run, x, sums);
    if ((steps & 1) != 0) add_piece<1>(a, slice, steps - 1, in_run, x, sums);
  }
  for (int bit = 1; bit <= slice.lane_bits(); ++bit) {
    for (int k = 0; k < (kSliceLanes >> bit); ++k) sums[k] = sums[2 * k] + sums[2 * k + 1];
  }
  return sums;
}

template <class T, class Value, class Work, class Epilogue, class Finish>
void multiply_slices(Queue& queue, const Packed& matrix, PackedView<Value> a, const Work* x,
                     const Work* beside, Epilogue epilogue, Finish finish) {
  const auto each_row = [=](Count s, auto take) {
    const Slice slice = a.slices[s];
    const auto sums = slice_product(a, slice, x);
    const Index rows = std::min(kSliceLanes >> slice.lane_bits(), a.rows - slice.first_row);
    for (Index k = 0, i = slice.first_row; k < rows; ++k, ++i)
      take(i, static_cast<Work>(sums[k]), beside != nullptr ? beside[i] : Work{0});
  };
  const Count cost = matrix.low.size() / a.slice_count;
  if constexpr (std::is_same_v<T, NoTotals>) {
    for_each(
        queue, a.slice_count, [=](Count s) { each_row(s, epilogue); }, cost);
  } else {
    const auto slice_total = [=](Count s) {
      T subtotal = T::neutral();
      each_row(s, [&](auto... row) { subtotal.include(epilogue(row...)); });
      return subtotal;
    };
    reduce<T>(queue, a.slice_count, slice_total, finish, cost);
  }
}

}  // namespace warmsolve::solvers::cpu
