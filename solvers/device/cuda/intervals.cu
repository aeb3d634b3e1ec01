// An interval lies between two CUDA events. Two things would pass for its kernels' time: the GPU's wait for
// the host to launch them, and the events' own cost. So a kernel before the first event keeps the stream busy
// until the rest is queued, and what an empty kernel reads is subtracted.

#include "solvers/device/intervals.hpp"

#include <nvtx3/nvToolsExt.h>

#include <utility>

#include "solvers/device/cuda/launch.cuh"

namespace warmsolve::solvers::cuda {
namespace {

using Seen = decltype(Interval::seen);

/// 30 µs at 2 GHz, which is three times what two events and a launch take the host.
constexpr long long kLeadCycles = 60000;
/// In a recorded loop.
constexpr double kEmptyKernelMs = 1e-3;

/// Lane k reads the k-th value.
__global__ void look_and_linger(const __grid_constant__ Watched watched, Seen* seen) {
  const long long start = clock64();
  if (threadIdx.x < watched.size()) (*seen)[threadIdx.x] = read_gate(watched[threadIdx.x]);
  while (clock64() - start < kLeadCycles) {
  }
}

__global__ void do_nothing(int /*unused*/) {}

}  // namespace

/// Kept with the queue's stream, because freeing host memory would wait for the whole card.
struct IntervalClock::Native {
  ~Native() {
    for (const auto& pair : events) {
      for (cudaEvent_t event : pair) {
        if (event != nullptr) cudaEventDestroy(event);
      }
    }
    cudaFreeHost(seen);
  }

  std::array<std::array<cudaEvent_t, 2>, kCapacity> events{};
  Seen* seen = nullptr;
  double overhead_ms = 0;
};

IntervalClock::IntervalClock(Queue& queue) : queue_(queue) {
  if (queue.native().intervals) return;
  const auto native = std::make_shared<Native>();
  check(cudaHostAlloc(&native->seen, kCapacity * sizeof(Seen), cudaHostAllocMapped), "starting an event log");
  for (auto& pair : native->events) {
    for (cudaEvent_t& event : pair) check(cudaEventCreate(&event), "creating an event");
  }
  queue.native().intervals = native;

  constexpr int kSamples = 15;
  for (int k = 0; k < kSamples; ++k) {
    start({});
    launch_now<do_nothing>(queue, {1, kWarp}, 0);
    stop();
  }
  // The least, since other streams can only add to it.
  const Interval empty = std::ranges::min(collect(), {}, &Interval::device_ms);
  native->overhead_ms = empty.device_ms.value_or(kEmptyKernelMs) - kEmptyKernelMs;
}

void IntervalClock::start(const Watched& watched) {
  Queue::Native& queue = queue_.native();
  const std::size_t k = intervals_.size();
  launch_now<look_and_linger>(queue_, {1, kWarp}, watched, queue.intervals->seen + k);
  check(cudaEventRecord(queue.intervals->events[k][0], queue.stream), "timing an event");
  intervals_.emplace_back().kernels = queue.launches;
}

void IntervalClock::stop() noexcept {
  Queue::Native& queue = queue_.native();
  cudaEventRecord(queue.intervals->events[intervals_.size() - 1][1], queue.stream);
  // A library's launches are not seen, and count as one.
  intervals_.back().kernels = std::max<Count>(queue.launches - intervals_.back().kernels, 1);
}

std::vector<Interval> IntervalClock::collect() {
  const Native& native = *queue_.native().intervals;
  cudaStreamSynchronize(queue_.native().stream);
  for (std::size_t k = 0; k < intervals_.size(); ++k) {
    intervals_[k].seen = native.seen[k];
    float ms = 0;
    if (cudaEventElapsedTime(&ms, native.events[k][0], native.events[k][1]) == cudaSuccess)
      intervals_[k].device_ms = std::max(ms - native.overhead_ms, kEmptyKernelMs);
  }
  return std::exchange(intervals_, {});
}

void push_range(const char* name) {
  nvtxRangePushA(name);
}

void pop_range() noexcept {
  nvtxRangePop();
}

}  // namespace warmsolve::solvers::cuda
