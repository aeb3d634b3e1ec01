#pragma once

// CUDA's for_each and reduce; device/kernels.hpp has the contracts.

#include "solvers/device/cuda/launch.cuh"
#include "solvers/device/totals.hpp"

namespace warmsolve::solvers::cuda {

template <class T>
__device__ T combine_in_warp(T subtotal, int lanes = kWarp) {
  for (int distance = lanes / 2; distance > 0; distance /= 2)
    subtotal.include(exchange_lanes(subtotal, distance));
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

/// All ones mark a number that has not arrived. A real one with those bits becomes another NaN.
template <class Word>
__device__ Word unlike_empty(Word bits) {
  return bits == ~Word{0} ? bits - 1 : bits;
}

/// Ends a reduction without a fence, an atomic or another launch. Each block stores its subtotal in its
/// slots; the last block of the grid polls them all, adds them in a fixed order, empties them again and
/// calls finish. No block waits for that one, so it cannot deadlock.
template <class T, class Finish>
__device__ void combine_in_grid(T subtotal, volatile std::uint64_t* slots, const Finish& finish) {
  constexpr int kWords = sizeof(T) / sizeof(std::uint64_t);
  using Words = std::array<std::uint64_t, kWords>;
  static_assert(kWords <= kMostTotals);
  __shared__ T per_warp[kLargeBlock / kWarp];
  const unsigned others = gridDim.x - 1;
  if (blockIdx.x < others) {
    subtotal = combine_in_block(subtotal, per_warp);
    if (threadIdx.x != 0) return;
    const auto words = recast<Words>(subtotal);
    for (int k = 0; k < kWords; ++k) slots[k * kMostBlocks + blockIdx.x] = unlike_empty(words[k]);
    return;
  }
  for (unsigned block = threadIdx.x; block < others; block += blockDim.x) {
    Words other;
    bool arrived = false;
    while (!arrived) {
      arrived = true;
      for (int k = 0; k < kWords; ++k) {
        other[k] = slots[k * kMostBlocks + block];
        arrived &= other[k] != kEmptySlot;
      }
    }
    for (int k = 0; k < kWords; ++k) slots[k * kMostBlocks + block] = kEmptySlot;
    subtotal.include(recast<T>(other));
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
