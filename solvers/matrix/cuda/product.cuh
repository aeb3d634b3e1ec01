#pragma once

// A warp takes a slice at a time. A product is a chain of dependent loads (slice, entries, x), so the kernel
// reads the next slice early and keeps a batch of steps in flight.

#include <cstdint>
#include <type_traits>

#include "solvers/matrix/packed.hpp"

namespace warmsolve::solvers::cuda {

inline constexpr int kBatch = 8;

/// Reads the matrix past L1, which is left to x. A matrix too large to stay in L2 is also the first to be
/// evicted from there, so that the vectors stay.
class MatrixReader {
 public:
  __device__ explicit MatrixReader([[maybe_unused]] bool streaming) {
#if __CUDA_ARCH__ >= 800
    if (streaming) {
      asm("createpolicy.fractional.L2::evict_first.b64 %0, 1.0;" : "=l"(policy_));
    } else {
      asm("createpolicy.fractional.L2::evict_normal.b64 %0, 1.0;" : "=l"(policy_));
    }
#endif
  }

  template <class T>
  __device__ T operator()(const T* address) const {
#if __CUDA_ARCH__ >= 800
    T value;
    if constexpr (sizeof(T) == 2) {
      std::uint16_t bits;
      asm("ld.global.nc.L1::no_allocate.L2::cache_hint.b16 %0, [%1], %2;"
          : "=h"(bits)
          : "l"(address), "l"(policy_));
      memcpy(&value, &bits, sizeof bits);
    } else if constexpr (sizeof(T) == 4) {
      asm("ld.global.nc.L1::no_allocate.L2::cache_hint.f32 %0, [%1], %2;"
          : "=f"(value)
          : "l"(address), "l"(policy_));
    } else {
      asm("ld.global.nc.L1::no_allocate.L2::cache_hint.f64 %0, [%1], %2;"
          : "=d"(value)
          : "l"(address), "l"(policy_));
    }
    return value;
#else
    return *address;
#endif
  }

  /// Starts to bring whole steps into L2.
  template <class T>
  __device__ void prefetch([[maybe_unused]] const T* array, [[maybe_unused]] Index step,
                           [[maybe_unused]] Index steps) const {
#if __CUDA_ARCH__ >= 900
    asm volatile("cp.async.bulk.prefetch.L2.global.L2::cache_hint [%0], %1, %2;" ::"l"(
                     array + Count{step} * kSliceLanes),
                 "r"(static_cast<unsigned>(steps * kSliceLanes * sizeof(T))), "l"(policy_));
#endif
  }

 private:
  std::uint64_t policy_ = 0;
};

/// One lane's entries of up to kBatch steps.
template <class Value>
struct Batch {
  Index columns[kBatch];
  Value values[kBatch];

  __device__ void load(const PackedView<Value>& a, const MatrixReader& read, const Slice& slice, Index step,
                       int lane) {
    const Index steps = slice.steps() - step;
    const Count first = Count{slice.first_step + step} * kSliceLanes + lane;
    const Index base = lane < min(steps, kBatch) ? __ldg(a.bases + slice.first_step + step + lane) : 0;
#pragma unroll
    for (int k = 0; k < kBatch; ++k) {
      columns[k] = k < steps ? read(a.low + first + k * kSliceLanes) : 0;
      values[k] = k < steps ? read(a.values + first + k * kSliceLanes) : Value{};
    }
    if (slice.first_high_step >= 0) {
      const std::uint16_t* high = a.high + Count{slice.first_high_step + step} * kSliceLanes + lane;
#pragma unroll
      for (int k = 0; k < kBatch; ++k)
        columns[k] += k < steps ? Index{read(high + k * kSliceLanes)} << 16 : 0;
    }
#pragma unroll
    for (int k = 0; k < kBatch; ++k) columns[k] += __shfl_sync(kAllLanes, base, k);
  }

  /// Steps past the slice's end hold a zero in column 0.
  template <class Sum, class Work>
  __device__ Sum add_to(Sum sum, const Work* x) const {
    Work gathered[kBatch];
#pragma unroll
    for (int k = 0; k < kBatch; ++k) gathered[k] = x[columns[k]];
#pragma unroll
    for (int k = 0; k < kBatch; ++k) sum += static_cast<Sum>(values[k]) * gathered[k];
    return sum;
  }
};

template <class Value>
__device__ Slice load_slice(const PackedView<Value>& a, Index s) {
  if (s >= a.slice_count) return {0, a.rows, -1, 0};
  const int4 words = __ldg(reinterpret_cast<const int4*>(a.slices) + s);
  return {words.x, words.y, words.z, static_cast<std::uint32_t>(words.w)};
}

template <class T, class Value, class Work, class Epilogue, class Finish>
__global__ void __launch_bounds__(kLargeBlock, sizeof(Wider<Value, Work>) == 4 ? 3 : 2)
    product_kernel(const int* gate, std::uint64_t* slots, PackedView<Value> a, int streaming, const Work* x,
                   Epilogue epilogue, Finish finish) {
  const int lane = threadIdx.x % kWarp;
  const auto warps = static_cast<Index>(thread_count() / kWarp);
  auto s = static_cast<Index>(thread_index() / kWarp);
  const MatrixReader read(streaming & 1);

  // The matrix is constant, so its first batch is read while the previous kernel ends.
  allow_next_kernel();
  Slice slice = load_slice(a, s);
  Slice next = load_slice(a, s + warps);
  Batch<Value> batch;
  batch.load(a, read, slice, 0, lane);
  if (!pass_gate(gate)) return;

  constexpr bool kReduces = !std::is_same_v<T, NoTotals>;
  [[maybe_unused]] T subtotal{};
  if constexpr (kReduces) subtotal = T::neutral();
  Index step = 0;
  Wider<Value, Work> sum = 0;
  while (s < a.slice_count) {
    step += kBatch;
    const bool ends = step >= slice.steps();
    if (streaming & 2) {
      const Index ahead = ends ? next.first_step : slice.first_step + step;
      const Index steps = min(ends ? next.steps() : slice.steps() - step, kBatch);
      if (lane == 0 && steps > 0) {
        read.prefetch(a.low, ahead, steps);
        read.prefetch(a.values, ahead, steps);
      }
    }
    sum = batch.add_to(sum, x);
    if (ends) {
      const int lanes = 1 << slice.lane_bits();
      for (int distance = lanes / 2; distance > 0; distance /= 2)
        sum += __shfl_xor_sync(kAllLanes, sum, distance);
      const Index row = slice.first_row + (lane >> slice.lane_bits());
      if ((lane & (lanes - 1)) == 0 && row < a.rows) {
        if constexpr (kReduces) {
          subtotal.include(epilogue(row, static_cast<Work>(sum)));
        } else {
          epilogue(row, static_cast<Work>(sum));
        }
      }
      s += warps;
      slice = next;
      next = load_slice(a, s + warps);
      step = 0;
      sum = 0;
    }
    if (s < a.slice_count) batch.load(a, read, slice, step, lane);
  }
  if constexpr (kReduces) combine_in_grid(subtotal, slots, finish);
}

template <class T, class Value, class Work, class Epilogue, class Finish>
void multiply_slices(Queue& queue, const Packed& matrix, PackedView<Value> a, const Work* x,
                     Epilogue epilogue, Finish finish) {
  constexpr auto kernel = product_kernel<T, Value, Work, Epilogue, Finish>;
  const int streaming =
      (matrix.bytes() > queue.native().card.properties.l2CacheSize * knob("STREAM", 0.4) ? 1 : 0) +
      (knob("PREFETCH", 0) ? 2 : 0);
  launch<kernel>(queue, resident_grid<kernel>(queue, Count{a.slice_count} * kWarp), queue.gate(),
                 queue.native().slots, a, streaming, x, epilogue, finish);
}

}  // namespace warmsolve::solvers::cuda
