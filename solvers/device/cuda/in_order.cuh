#pragma once

// Kernels whose items wait for earlier ones. Blocks number themselves as they start, so a block waits only
// for blocks that are running or done, whatever else the card holds.

#include "solvers/device/cuda/team.cuh"

namespace warmsolve::solvers::cuda {

/// The whole block calls it. `*next` starts at zero.
__device__ inline Index take_ticket(Index* next) {
  __shared__ Index ticket;
  if (threadIdx.x == 0) ticket = atomicAdd(next, 1);
  __syncthreads();
  return ticket;
}

/// Sets a flag after the team's writes.
__device__ inline void announce(Index* flag, const Team& team) {
  team.sync();
  if (team.lane == 0) asm volatile("st.release.gpu.b32 [%0], 1;" ::"l"(flag) : "memory");
}

/// Whether the flag is set. If so, every lane may read what was written before it.
__device__ inline bool is_announced(const Index* flag, const Team& team) {
  if (!__all_sync(team.mask, Team::peek(flag) != 0)) return false;
  asm volatile("fence.acq_rel.gpu;" ::: "memory");
  return true;
}

template <class Attempt>
__global__ void in_order_kernel(Index* next_ticket, Count n, int lanes, Attempt attempt) {
  const Count item = (Count{take_ticket(next_ticket)} * blockDim.x + threadIdx.x) / lanes;
  const Team team = Team::of(lanes);
  Index cursor = 0;
  // The warp leaves together, so a lane's last writes cannot be put off behind a neighbour's wait for them.
  for (bool done = item >= n; !__all_sync(kAllLanes, done);) {
    if (!done) done = attempt(static_cast<Index>(item), team, cursor);
  }
}

template <class Attempt>
void for_each_in_order(Queue& queue, Count n, int lanes, Attempt attempt) {
  constexpr int kThreads = 256;
  const Buffer<Index> ticket(queue, 1);
  check(cudaMemsetAsync(ticket.data(), 0, sizeof(Index), queue.native().stream), "starting a sweep");
  launch<in_order_kernel<Attempt>>(queue, {static_cast<int>(divide_up<Count>(n * lanes, kThreads)), kThreads},
                                   ticket.data(), n, lanes, attempt);
}

}  // namespace warmsolve::solvers::cuda
