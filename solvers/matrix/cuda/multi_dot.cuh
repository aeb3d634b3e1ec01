#pragma once

// CUDA's form of matrix/multi_dot.hpp. The vectors are split into groups, and the grid's blocks among the
// groups, so that any shape fills the card. A thread keeps its group's sums in registers to the end. The
// last block collects the subtotals as in a reduction.

#include "solvers/matrix/cuda/batch.cuh"

namespace warmsolve::solvers::WS_FIELD {

inline constexpr int kDotThreads = 256;
inline constexpr int kDotGroup = 8;
inline constexpr int kDoubles = sizeof(Scalar) / sizeof(double);

/// What one load brings.
template <class Value>
struct Chunk {
  static constexpr int kSize = 16 / sizeof(Value);
  std::uint32_t words[4] = {};

  __device__ Scalar dot(const Chunk& other) const {
    const auto a = recast<std::array<Value, kSize>>(words);
    const auto b = recast<std::array<Value, kSize>>(other.words);
    Value sum = conj(a[0]) * b[0];
#pragma unroll
    for (int k = 1; k < kSize; ++k) sum += conj(a[k]) * b[k];
    return sum;
  }
};

/// Adds to sums[side][k] the products of `width` vectors, at most kWidth, over rows first, first + stride ...
template <int kWidth, int kSides, class Value>
__device__ void accumulate(Vectors<Value> group, int width, const Value* const (&sides)[2], bool streaming,
                           Count first, Count stride, Scalar (&sums)[kSides][kDotGroup]) {
  constexpr int kDepth = kDotGroup / std::max(kWidth, 2);  // Narrow groups keep as many bytes in flight.
  const MatrixReader once(streaming);
  const MatrixReader shared(false);
  for (Count start = first; start < group.length; start += kDepth * stride) {
    Chunk<Value> v[kDepth][kWidth];
    Chunk<Value> x[kDepth][kSides];
#pragma unroll
    for (int d = 0; d < kDepth; ++d) {
      const Count i = start + d * stride;
#pragma unroll
      for (int side = 0; side < kSides; ++side)
        shared.load_if<16>(i < group.length, x[d][side].words, sides[side] + i);
#pragma unroll
      for (int k = 0; k < kWidth; ++k)
        once.load_if<16>(i < group.length && k < width, v[d][k].words, group[k] + i);
    }
#pragma unroll
    for (int t = 0; t < kDepth * kWidth; ++t) {
#pragma unroll
      for (int side = 0; side < kSides; ++side)
        sums[side][t % kWidth] += v[t / kWidth][t % kWidth].dot(x[t / kWidth][side]);
    }
  }
}

/// Sums each of N numbers over the block, and gives thread k < N the k-th. Lanes trade halves of what they
/// hold, so a warp takes about N shuffles.
template <std::size_t N>
__device__ double combine_each_in_block(std::array<double, N> numbers) {
  __shared__ double per_warp[kDotThreads / kWarp][N];
  const int lane = threadIdx.x % kWarp;
#pragma unroll
  for (int step = 1; step <= 5; ++step) {
    const int distance = kWarp >> step;
    const int half = N >> step;
    if (half == 0) numbers[0] += exchange_lanes(numbers[0], distance);
    const bool upper = (lane & distance) != 0;
#pragma unroll
    for (int k = 0; k < static_cast<int>(N) / 2; ++k) {
      if (k >= half) continue;
      const double low = numbers[k];
      const double high = numbers[k + half];
      numbers[k] = (upper ? high : low) + exchange_lanes(upper ? low : high, distance);
    }
  }
  if (lane % (kWarp / N) == 0) per_warp[threadIdx.x / kWarp][lane / (kWarp / N)] = numbers[0];
  __syncthreads();
  double sum = 0;
  for (int warp = 0; warp < kDotThreads / kWarp && threadIdx.x < N; ++warp)
    sum += per_warp[warp][threadIdx.x];
  return sum;
}

/// totals[k] = the sum of slots[k * parts] ... slots[k * parts + parts - 1], as they arrive.
__device__ inline void collect_parts(volatile std::uint64_t* slots, int results, int parts, double* totals) {
  constexpr int kAtOnce = 10;
  int shift = 0;
  while (shift < 5 && (results << (shift + 1)) <= kDotThreads) ++shift;
  const int lane = threadIdx.x & ((1 << shift) - 1);
  for (int first = 0; first < results; first += kDotThreads >> shift) {
    const int result = first + (threadIdx.x >> shift);
    double sum = 0;
    for (int part = lane; part < parts && result < results; part += kAtOnce << shift) {
      volatile std::uint64_t* own = slots + result * parts + part;
      std::uint64_t bits[kAtOnce];
      for (bool arrived = false; !arrived;) {
        arrived = true;
#pragma unroll
        for (int k = 0; k < kAtOnce; ++k) bits[k] = part + (k << shift) < parts ? own[k << shift] : 0;
#pragma unroll
        for (int k = 0; k < kAtOnce; ++k) arrived &= bits[k] != kEmptySlot;
      }
#pragma unroll
      for (int k = 0; k < kAtOnce; ++k) {
        if (part + (k << shift) < parts) own[k << shift] = kEmptySlot;
        sum += recast<double>(bits[k]);
      }
    }
    for (int distance = (1 << shift) / 2; distance > 0; distance /= 2) sum += exchange_lanes(sum, distance);
    if (lane == 0 && result < results) totals[result] = sum;
  }
}

template <int kSides, class Value, class Finish>
__global__ void __launch_bounds__(kDotThreads, 2)
    multi_dot_kernel(const int* gate, std::uint64_t* slots, Vectors<Value> vectors, int cached_vectors,
                     const int* count_on_device, const Value* x, Finish finish) {
  extern __shared__ __align__(16) double collected[];
  allow_next_kernel();
  await_previous_kernel();
  const int count = *count_on_device;
  if (read_gate(gate) != 0) return;

  constexpr int kBlockRows = kDotThreads * Chunk<Value>::kSize;
  const int groups = divide_up(count, kDotGroup);
  const int parts =
      std::min<int>(gridDim.x / groups, static_cast<int>(divide_up<Count>(vectors.length, kBlockRows)));
  const int group = blockIdx.x % groups;
  const int part = blockIdx.x / groups;
  if (part < parts) {
    const int first = count * group / groups;
    const int width = count * (group + 1) / groups - first;
    const Vectors<Value> own{vectors[first], vectors.length};
    const Value* const sides[2]{x, vectors[count - 1]};
    const Count row = Count{part} * kBlockRows + threadIdx.x * Chunk<Value>::kSize;
    const Count stride = Count{parts} * kBlockRows;
    const bool streaming = count > cached_vectors;
    Scalar sums[kSides][kDotGroup] = {};
    if (width > 4) {
      accumulate<8>(own, width, sides, streaming, row, stride, sums);
    } else if (width > 2) {
      accumulate<4>(own, width, sides, streaming, row, stride, sums);
    } else {
      accumulate<2>(own, width, sides, streaming, row, stride, sums);
    }
    const double subtotal =
        combine_each_in_block(recast<std::array<double, kSides * kDotGroup * kDoubles>>(sums));
    const int side = threadIdx.x / (kDotGroup * kDoubles);
    const int within = threadIdx.x % (kDotGroup * kDoubles);
    if (side < kSides && within < width * kDoubles) {
      volatile std::uint64_t* slot = slots + ((side * count + first) * kDoubles + within) * parts + part;
      *slot = unlike_empty(recast<std::uint64_t>(subtotal));
    }
  }
  if (blockIdx.x + 1 < gridDim.x) return;
  collect_parts(slots, kSides * count * kDoubles, parts, collected);
  __syncthreads();
  if (threadIdx.x < kWarp) finish(reinterpret_cast<Scalar*>(collected), Team::of(kWarp));
}

class MultiDot {
 public:
  MultiDot(Queue& queue, int most_vectors) : queue_(queue), most_vectors_(most_vectors) {}

  template <int kSides, class Value, class Finish>
  void run(Vectors<Value> vectors, const int* count, const Value* x, Finish finish) {
    constexpr Count kMostGrid = kMostBlocks * kMostTotals / (2 * kDotGroup * kDoubles);
    const cudaDeviceProp& card = queue_.native().card.properties;
    const Count groups = divide_up(most_vectors_, kDotGroup);
    const Count useful = groups * divide_up<Count>(vectors.length, kDotThreads * Chunk<Value>::kSize);
    const Count blocks = std::max(groups, std::min({useful, Count{2} * card.multiProcessorCount, kMostGrid}));
    const auto cached_vectors = static_cast<int>(card.l2CacheSize / 2 / (vectors.length * sizeof(Value)));
    launch<multi_dot_kernel<kSides, Value, Finish>>(
        queue_,
        {static_cast<int>(blocks), kDotThreads, static_cast<int>(kSides * most_vectors_ * sizeof(Scalar))},
        queue_.gate(), queue_.native().slots, vectors, cached_vectors, count, x, finish);
  }

 private:
  Queue& queue_;
  int most_vectors_;
};

}  // namespace warmsolve::solvers::WS_FIELD
