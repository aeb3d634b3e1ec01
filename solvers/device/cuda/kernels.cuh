#pragma once

// CUDA's for_each and reduce; device/kernels.hpp has the contracts.

#include "solvers/device/cuda/launch.cuh"
#include "solvers/device/totals.hpp"

namespace warmsolve::solvers::cuda {

template <class T>
__device__ T combine_in_warp(T subtotal, int lanes = kWarp) {
  for (int distance = lanes / 2; distance > 0; distance /= 2) {
    T other;
    for (int k = 0; k < T::kSize; ++k) other.values[k] = __shfl_xor_sync(kAllLanes, subtotal[k], distance);
    subtotal.include(other);
  }
  return subtotal;
}

/// The result is thread 0's.
template <class T>
__device__ T combine_in_block(T subtotal, T* per_warp) {
  subtotal = combine_in_warp(subtotal);
  if (threadIdx.x % kWarp == 0) per_warp[threadIdx.x / kWarp] = subtotal;
  __syncthreads();
  if (threadIdx.x >= kWarp) return subtotal;
  const int warps = blockDim.x / kWarp;
  return combine_in_warp(per_warp[threadIdx.x % warps], warps);
}

/// Ends a reduction without a fence, an atomic or another launch. Each block stores its subtotal in its
/// slots; the last block of the grid polls them all, adds them in a fixed order, empties them again and
/// calls finish. No block waits for that one, so it cannot deadlock.
template <class T, class Finish>
__device__ void combine_in_grid(T subtotal, volatile std::uint64_t* slots, const Finish& finish) {
  static_assert(T::kSize <= kMostTotals);
  __shared__ T per_warp[kLargeBlock / kWarp];
  const unsigned others = gridDim.x - 1;
  if (blockIdx.x < others) {
    subtotal = combine_in_block(subtotal, per_warp);
    if (threadIdx.x != 0) return;
    for (int k = 0; k < T::kSize; ++k) {
      const std::uint64_t bits = __double_as_longlong(subtotal[k]);
      slots[k * kMostBlocks + blockIdx.x] = bits == kEmptySlot ? bits - 1 : bits;  // Still a NaN.
    }
    return;
  }
  for (unsigned block = threadIdx.x; block < others; block += blockDim.x) {
    T other;
    bool arrived = false;
    while (!arrived) {
      arrived = true;
      for (int k = 0; k < T::kSize; ++k) {
        const std::uint64_t bits = slots[k * kMostBlocks + block];
        other.values[k] = __longlong_as_double(bits);
        arrived &= bits != kEmptySlot;
      }
    }
    for (int k = 0; k < T::kSize; ++k) slots[k * kMostBlocks + block] = kEmptySlot;
    subtotal.include(other);
  }
  subtotal = combine_in_block(subtotal, per_warp);
  if (threadIdx.x == 0) finish(subtotal);
}

template <class Body>
__global__ void __launch_bounds__(kLargeBlock) for_each_kernel(const int* gate, Count n, Body body) {
  allow_next_kernel();
  await_previous_kernel();
  if (read_gate(gate) != 0) return;
  for (Count i = thread_index(); i < n; i += thread_count()) body(i);
}

template <class T, class Body, class Finish>
__global__ void __launch_bounds__(kLargeBlock)
    reduce_kernel(const int* gate, std::uint64_t* slots, Count n, Body body, Finish finish) {
  allow_next_kernel();
  await_previous_kernel();
  if (read_gate(gate) != 0) return;
  T subtotal = T::neutral();
  for (Count i = thread_index(); i < n; i += thread_count()) subtotal.include(body(i));
  combine_in_grid(subtotal, slots, finish);
}

template <class Body>
void for_each(Queue& queue, Count n, Body body, Count /*cost*/ = 1) {
  constexpr auto kernel = for_each_kernel<Body>;
  launch<kernel>(queue, resident_grid<kernel>(queue, n), queue.gate(), n, body);
}

template <class T, class Body, class Finish>
void reduce(Queue& queue, Count n, Body body, Finish finish, Count /*cost*/ = 1) {
  constexpr auto kernel = reduce_kernel<T, Body, Finish>;
  launch<kernel>(queue, resident_grid<kernel>(queue, n), queue.gate(), queue.native().slots, n, body, finish);
}

__device__ inline Index atomic_load(Index* word) {
  return *static_cast<volatile Index*>(word);
}

__device__ inline void atomic_store(Index* word, Index value) {
  *static_cast<volatile Index*>(word) = value;
}

__device__ inline Index atomic_min(Index* word, Index value) {
  return atomicMin(word, value);
}

}  // namespace warmsolve::solvers::cuda
