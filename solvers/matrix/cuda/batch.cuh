#pragma once

// One lane's share of up to 8 steps of a slice, held in registers as it was loaded. The slots are a piece of
// 4 steps, and then either another or pieces of 2 and 1. An unused slot holds zero bits.

#include <array>
#include <cstdint>

#include "solvers/matrix/packed.hpp"

namespace warmsolve::solvers::WS_FIELD {

/// Past the last slice comes an empty one that has no rows.
template <class Value>
__device__ Slice load_slice(const PackedView<Value>& a, Index s) {
  int4 words{0, a.rows, -1, 0};
  if (s < a.slice_count) words = __ldg(reinterpret_cast<const int4*>(a.slices) + s);
  return {words.x, words.y, words.z, static_cast<std::uint32_t>(words.w)};
}

__device__ inline Index warp_index() {
  // The shuffle shows the compiler that the warp never diverges.
  return __shfl_sync(kAllLanes, static_cast<Index>(blockIdx.x * (blockDim.x / kWarp) + threadIdx.x / kWarp),
                     0);
}

inline bool is_streamed(const Queue& queue, const Packed& matrix) {
  return matrix.bytes() > queue.native().card.properties.l2CacheSize / 10;
}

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

  /// Leaves `to` alone unless `wanted`. The condition is part of the instruction, so loads stay in one block.
  template <int kBytes>
  __device__ void load_if(bool wanted, std::uint32_t* to, const void* from) const {
#if __CUDA_ARCH__ >= 800
#define WS_LOAD_IF(condition, type_and_operands) \
  "{ .reg .pred p; setp.ne.u32 p, " condition    \
  ", 0; @p "                                     \
  "ld.global.nc.L1::no_allocate.L2::cache_hint" type_and_operands "; }"
    const unsigned flag = wanted;
    if constexpr (kBytes == 2) {
      asm(WS_LOAD_IF("%1", ".u16 %0, [%2], %3") : "+r"(to[0]) : "r"(flag), "l"(from), "l"(policy_));
    } else if constexpr (kBytes == 4) {
      asm(WS_LOAD_IF("%1", ".b32 %0, [%2], %3") : "+r"(to[0]) : "r"(flag), "l"(from), "l"(policy_));
    } else if constexpr (kBytes == 8) {
      asm(WS_LOAD_IF("%2", ".v2.b32 {%0, %1}, [%3], %4")
          : "+r"(to[0]), "+r"(to[1])
          : "r"(flag), "l"(from), "l"(policy_));
    } else {
      asm(WS_LOAD_IF("%4", ".v4.b32 {%0, %1, %2, %3}, [%5], %6")
          : "+r"(to[0]), "+r"(to[1]), "+r"(to[2]), "+r"(to[3])
          : "r"(flag), "l"(from), "l"(policy_));
    }
#undef WS_LOAD_IF
#else
    if (wanted) memcpy(to, __builtin_assume_aligned(from, kBytes), kBytes);
#endif
  }

 private:
  std::uint64_t policy_ = 0;
};

template <class T>
__device__ T value_in_words(const std::uint32_t* words, int k) {
  if constexpr (sizeof(T) == 2) {
    return std::bit_cast<T>(static_cast<std::uint16_t>(words[k / 2] >> (k % 2 * 16)));
  } else {
    T value;
    memcpy(&value, words + k * sizeof(T) / 4, sizeof(T));
    return value;
  }
}

template <class T>
struct Slots {
  static constexpr int kSize = sizeof(T);
  std::uint32_t words[kBatch * kSize / 4];

  /// `left` steps of the slice remain from `first_step` on, and kFull says whether they fill the batch.
  template <bool kFull>
  __device__ void load(const MatrixReader& reader, const T* array, Count first_step, Index left, int lane) {
    constexpr int kWidth = kPiece<T>;
    const T* start = array + first_step * kSliceLanes;
#pragma unroll
    for (std::uint32_t& word : words) word = 0;
#pragma unroll
    for (int step = 0; step < (kFull ? kBatch : 4); step += kWidth) {
      reader.load_if<kWidth * kSize>(kFull || left >= 4, words + step * kSize / 4,
                                     start + lane * kWidth + step * kSliceLanes);
    }
    if (kFull) return;
    constexpr int kPairWidth = std::min(kWidth, 2);
#pragma unroll
    for (int step = 0; step < 2; step += kPairWidth) {
      reader.load_if<kPairWidth * kSize>(
          left & 2, words + (4 + step) * kSize / 4,
          start + unsigned(((left & 4) + step) * kSliceLanes + kPairWidth * lane));
    }
    reader.load_if<kSize>(left & 1, words + 6 * kSize / 4, start + unsigned((left & 6) * kSliceLanes + lane));
  }

  __device__ T operator[](int slot) const {
    return value_in_words<T>(words, slot);
  }
};

template <class Value>
struct Batch {
  Slots<std::uint16_t> low;
  Slots<std::uint16_t> high;
  Slots<Value> values;
  std::uint32_t base;  ///< That of the slot with this lane's number.

  __device__ void load(const PackedView<Value>& a, const MatrixReader& reader, const Slice& slice, Index step,
                       int lane) {
    if (slice.steps() - step >= kBatch) {
      load_as<true>(a, reader, slice, step, lane);
    } else {
      load_as<false>(a, reader, slice, step, lane);
    }
  }

  template <bool kFull>
  __device__ void load_as(const PackedView<Value>& a, const MatrixReader& reader, const Slice& slice,
                          Index step, int lane) {
    const Index left = slice.steps() - step;
    low.load<kFull>(reader, a.low, slice.first_step + step, left, lane);
    values.template load<kFull>(reader, a.values, slice.first_step + step, left, lane);
    const int own_step = kFull || lane < 4 ? lane : lane < 6 ? (left & 4) + lane - 4 : left & 6;
    base = 0;
    reader.load_if<4>(lane < kBatch && own_step < left, &base,
                      a.bases + (slice.first_step + step + own_step));
    high = {};
    if (slice.first_high_step >= 0)
      high.load<kFull>(reader, a.high, slice.first_high_step + step, left, lane);
  }

  /// An unused slot has some valid column.
  __device__ std::uint32_t column(int slot) const {
    return __shfl_sync(kAllLanes, base, slot) +
           __byte_perm(low.words[slot / 2], high.words[slot / 2], slot % 2 == 0 ? 0x5410 : 0x7632);
  }

  template <class Work>
  __device__ void gather(const Work* x, Work (&gathered)[kBatch]) const {
#pragma unroll
    for (int slot = 0; slot < kBatch; ++slot) gathered[slot] = x[column(slot)];
  }
};

}  // namespace warmsolve::solvers::WS_FIELD
