#pragma once

#include <algorithm>
#include <limits>

#include "solvers/device/buffer.hpp"
#include "solvers/device/cuda/launch.cuh"
#include "solvers/device/totals.hpp"

namespace warmsolve::solvers::cuda {

/// Part of a warp, or a whole block, working on one item. Every lane must reach each sync, combine and sort.
struct Team {
  static constexpr int kWarpSize = kWarp;  ///< The size of a team for which 32 lanes were asked.

  int lane;
  int size;
  unsigned mask;
  Index* scratch;  ///< The team's own, and undefined when an item starts.

  /// The calling thread's team of this many lanes.
  __device__ static Team of(int lanes, Index* scratch = nullptr) {
    const int lane = threadIdx.x & (lanes - 1);
    return {lane, lanes, lanes >= kWarp ? kAllLanes : ((1U << lanes) - 1) << (threadIdx.x % kWarp - lane),
            scratch};
  }

  /// Makes each lane's writes visible to the others.
  __device__ void sync() const {
    if (size > kWarp) {
      __syncthreads();
    } else {
      __syncwarp(mask);
    }
  }

  /// Gives every lane the combination of all lanes' values.
  template <class Op, class T>
  __device__ T combine(T value) const {
    if (size <= kWarp) return combine_neighbours<Op>(value, size);
    __shared__ std::array<std::uint32_t, sizeof(T) / 4> per_warp[kMostLanes / kWarp];
    value = combine_neighbours<Op>(value, kWarp);
    __syncthreads();
    if (lane % kWarp == 0) per_warp[lane / kWarp] = recast<std::array<std::uint32_t, sizeof(T) / 4>>(value);
    __syncthreads();
    return combine_neighbours<Op>(recast<T>(per_warp[lane % (size / kWarp)]), size / kWarp);
  }

  /// Within each run of this many lanes, at most a warp.
  template <class Op, class T>
  __device__ T combine_neighbours(T value, int lanes) const {
#if __CUDA_ARCH__ >= 800
    if constexpr (std::is_integral_v<T> && sizeof(T) == 4 && std::is_same_v<Op, Smallest>) {
      if (lanes == kWarp) return __reduce_min_sync(kAllLanes, value);
    }
#endif
    for (int distance = lanes / 2; distance > 0; distance /= 2) {
      value = Op::combine(value, exchange_lanes(value, distance, mask));
    }
    return value;
  }

  /// Atomic within the team. Each returns the value before.
  __device__ static Index exchange_if(Index* word, Index expected, Index desired) {
    return atomicCAS(word, expected, desired);
  }
  __device__ static Index increment(Index* word) {
    return atomicAdd(word, 1);
  }
  __device__ static Index peek(const Index* word) {
    return *static_cast<const volatile Index*>(word);
  }

  /// A bitonic network whose comparisons all point one way, so that it serves any n.
  __device__ void sort(Index* values, Index n) const {
    for (Index run = 2; run / 2 < n; run *= 2) {
      for (Index distance = run / 2; distance > 0; distance /= 2) {
        const Index partner = distance == run / 2 ? run - 1 : distance;
        for (Index pair = lane;; pair += size) {
          const Index low = 2 * pair - (pair & (distance - 1));
          const Index high = low ^ partner;
          if (low >= n) break;
          if (high >= n || values[low] <= values[high]) continue;
          const Index larger = values[low];
          values[low] = values[high];
          values[high] = larger;
        }
        sync();
      }
    }
  }
};

/// It takes either the shape's giants or all the other items.
template <class Body>
__global__ void __launch_bounds__(kMostLanes)
    team_kernel(const int* gate, Count n, TeamShape shape, bool takes_giants, Index* global_scratch,
                Body body) {
  extern __shared__ __align__(16) Index shared_scratch[];
  allow_next_kernel();
  await_previous_kernel();
  if (read_gate(gate) != 0) return;
  const int shift = __ffs(shape.lanes) - 1;
  const Count first = thread_index() >> shift;
  const Team team = Team::of(shape.lanes, global_scratch != nullptr
                                              ? global_scratch + first * shape.scratch
                                              : shared_scratch + (threadIdx.x >> shift) * shape.scratch);
  for (Count k = first; k < (takes_giants ? shape.giant_count : n); k += thread_count() >> shift) {
    const Count i = takes_giants ? shape.giants[k] : k;
    if (shape.giant_count > 0) {
      const Index place = lower_bound(shape.giants, 0, shape.giant_count, i);
      if (i >= n || (!takes_giants && place < shape.giant_count && shape.giants[place] == i)) continue;
    }
    body(i, team);
    if (shape.scratch > 0) team.sync();
  }
}

/// Scratch lies in shared memory where it fits. Otherwise it is global, and few teams run at once.
template <class Body>
void launch_teams(Queue& queue, Count n, TeamShape shape, bool takes_giants, const Body& body) {
  constexpr Count kSharedWords = (44 << 10) / sizeof(Index);  // Of 48 KiB, which combine() shares.
  constexpr Count kGlobalWords = (32 << 20) / sizeof(Index);
  int threads = shape.lanes > kWarp ? shape.lanes : 128;
  while (threads > std::max(kWarp, shape.lanes) && threads / shape.lanes * shape.scratch > kSharedWords)
    threads /= 2;
  const Count teams_per_block = threads / shape.lanes;
  const Count words_per_block = teams_per_block * shape.scratch;
  const bool shared = words_per_block <= kSharedWords;
  const Count most_blocks =
      shared ? 8 * queue.width() / threads : std::max<Count>(kGlobalWords / words_per_block, 1);
  const Count teams = takes_giants ? shape.giant_count : n;
  const Count blocks = std::clamp<Count>(divide_up(teams, teams_per_block), 1, most_blocks);
  const Buffer<Index> global_scratch(queue, shared ? 0 : blocks * words_per_block);
  const LaunchShape grid{static_cast<int>(blocks), threads,
                         shared ? static_cast<int>(words_per_block * sizeof(Index)) : 0};
  launch<team_kernel<Body>>(queue, grid, queue.gate(), n, shape, takes_giants, global_scratch.data(), body);
}

template <class Body>
void for_each_team(Queue& queue, Count n, TeamShape shape, Body body) {
  launch_teams(queue, n, shape, false, body);
  shape.lanes = kMostLanes;
  if (shape.giant_count > 0) launch_teams(queue, n, shape, true, body);
}

}  // namespace warmsolve::solvers::cuda
