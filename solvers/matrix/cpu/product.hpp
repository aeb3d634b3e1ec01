#pragma once

#include <array>
#include <type_traits>

#include "solvers/matrix/packed.hpp"

namespace warmsolve::solvers::cpu {

/// The results of the slice's rows, first row first.
template <class Value, class Work, class Sum = Wider<Value, Work>>
std::array<Sum, kSliceLanes> slice_product(const PackedView<Value>& a, const Slice& slice, const Work* x) {
  std::array<Sum, kSliceLanes> sums{};
  for (Index step = 0; step < slice.steps(); ++step) {
    const Count first = Count{slice.first_step + step} * kSliceLanes;
    const Work* near = x + a.bases[slice.first_step + step];
    const std::uint16_t* low = a.low + first;
    const Value* values = a.values + first;
    if (slice.first_high_step < 0) {
#pragma omp simd
      for (int lane = 0; lane < kSliceLanes; ++lane)
        sums[lane] += static_cast<Sum>(values[lane]) * near[low[lane]];
      continue;
    }
    const std::uint16_t* high = a.high + Count{slice.first_high_step + step} * kSliceLanes;
#pragma omp simd
    for (int lane = 0; lane < kSliceLanes; ++lane) {
      sums[lane] += static_cast<Sum>(values[lane]) * near[(Index{high[lane]} << 16) + low[lane]];
    }
  }
  for (int bit = 1; bit <= slice.lane_bits(); ++bit) {
    for (int k = 0; k < (kSliceLanes >> bit); ++k) sums[k] = sums[2 * k] + sums[2 * k + 1];
  }
  return sums;
}

template <class T, class Value, class Work, class Epilogue, class Finish>
void multiply_slices(Queue& queue, const Packed& matrix, PackedView<Value> a, const Work* x,
                     Epilogue epilogue, Finish finish) {
  const auto each_row = [=](Count s, auto take) {
    const Slice slice = a.slices[s];
    const auto sums = slice_product(a, slice, x);
    const Index rows = std::min(kSliceLanes >> slice.lane_bits(), a.rows - slice.first_row);
    for (Index k = 0; k < rows; ++k) take(slice.first_row + k, static_cast<Work>(sums[k]));
  };
  const Count cost = matrix.low.size() / a.slice_count;
  if constexpr (std::is_same_v<T, NoTotals>) {
    for_each(
        queue, a.slice_count, [=](Count s) { each_row(s, epilogue); }, cost);
  } else {
    const auto slice_total = [=](Count s) {
      T subtotal = T::neutral();
      each_row(s, [&](Index i, Work product) { subtotal.include(epilogue(i, product)); });
      return subtotal;
    };
    reduce<T>(queue, a.slice_count, slice_total, finish, cost);
  }
}

}  // namespace warmsolve::solvers::cpu
