#pragma once

#include <algorithm>
#include <array>
#include <type_traits>

#include "solvers/matrix/packed.hpp"

namespace warmsolve::solvers::WS_FIELD {

/// The processor's own prefetcher loses the stream among the reads of x. A prefetch past the end is harmless.
template <class T>
void prefetch_ahead(const T* piece, int entries) {
  constexpr int kLine = 64;
  constexpr int kDistance = 6144;
  const auto* bytes = reinterpret_cast<const char*>(piece);
  for (int offset = 0; offset < entries * static_cast<int>(sizeof(T)); offset += kLine)
    __builtin_prefetch(bytes + kDistance + offset);
}

/// Adds the piece of kWidth steps that starts at `step` to each lane's sum.
template <int kWidth, int kRun, class Value, class Work, class Sum>
void add_piece(const PackedView<Value>& a, const Slice& slice, Index step, const Work* x,
               std::array<Sum, kSliceLanes>& sums) {
  constexpr int kEntries = kWidth * kSliceLanes;
  constexpr int kValueWidth = std::min(kWidth, kPiece<Value>);
  [[maybe_unused]] std::array<std::array<float, kEntries>, kRun> widened;
  std::array<const Wider<Value, float>*, kRun> values;
  for (int in_run = 0; in_run < kRun; ++in_run) {
    const Value* stored = a.values + (slice.first_value_step(kRun, in_run) + step) * kSliceLanes;
    prefetch_ahead(stored, kEntries);
    if constexpr (std::is_same_v<Value, Half>) {
      widen(stored, kEntries, widened[in_run].data());
      values[in_run] = widened[in_run].data();
    } else {
      values[in_run] = stored;
    }
  }
  std::array<const Work*, kWidth> near;
  for (int k = 0; k < kWidth; ++k) near[k] = x + a.bases[slice.first_step + step + k];
  const auto add = [&](auto offset) {
    for (int lane = 0; lane < kSliceLanes; ++lane) {
      Sum sum = sums[lane];
      for (int k = 0; k < kWidth; ++k) {
        const int place = (k - k % kValueWidth) * kSliceLanes + lane * kValueWidth + k % kValueWidth;
        const Work* run = near[k] + offset(lane * kWidth + k);
        Sum term = static_cast<Sum>(values[0][place]) * run[0];
        for (int in_run = 1; in_run < kRun; ++in_run)
          term += static_cast<Sum>(values[in_run][place]) * run[in_run];
        sum += term;
      }
      sums[lane] = sum;
    }
  };
  const std::uint16_t* low = a.low + Count{slice.first_step + step} * kSliceLanes;
  prefetch_ahead(low, kEntries);
  if (slice.first_high_step < 0) return add([=](int place) { return low[place]; });
  const std::uint16_t* high = a.high + Count{slice.first_high_step + step} * kSliceLanes;
  add([=](int place) { return (Index{high[place]} << 16) + low[place]; });
}

/// The results of the slice's rows, first row first.
template <int kRun, class Sum, class Value, class Work>
std::array<Sum, kSliceLanes> slice_product(const PackedView<Value>& a, const Slice& slice, const Work* x) {
  std::array<Sum, kSliceLanes> sums{};
  const Index steps = slice.steps();
  for (Index step = 0; step + 4 <= steps; step += 4) add_piece<4, kRun>(a, slice, step, x, sums);
  if ((steps & 2) != 0) add_piece<2, kRun>(a, slice, steps & -4, x, sums);
  if ((steps & 1) != 0) add_piece<1, kRun>(a, slice, steps - 1, x, sums);
  for (int bit = 1; bit <= slice.lane_bits(); ++bit) {
    for (int k = 0; k < (kSliceLanes >> bit); ++k) sums[k] = sums[2 * k] + sums[2 * k + 1];
  }
  return sums;
}

template <class T, class Result, class Value, class Work, class Epilogue, class Finish>
void multiply_slices(Queue& queue, const Packed& matrix, PackedView<Value> a, const Work* x,
                     const Work* beside, Epilogue epilogue, Finish finish) {
  using Sum = Wider<Value, Result>;
  constexpr int kLongestRun = sizeof(Sum) == 4 ? kLongRun : 1;
  const auto each_row = [=](Count s, auto take) {
    const Slice slice = a.slices[s];
    const auto sums =
        a.run == 1 ? slice_product<1, Sum>(a, slice, x) : slice_product<kLongestRun, Sum>(a, slice, x);
    const Index rows = std::min(kSliceLanes >> slice.lane_bits(), a.rows - slice.first_row);
    for (Index k = 0, i = slice.first_row; k < rows; ++k, ++i)
      take(i, static_cast<Result>(sums[k]), beside != nullptr ? beside[i] : Work{0});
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

}  // namespace warmsolve::solvers::WS_FIELD
