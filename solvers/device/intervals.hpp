#pragma once

// What each device supplies to the event log.

#include <array>
#include <optional>
#include <vector>

#include "solvers/device/queue.hpp"

namespace warmsolve::solvers::WS_DEVICE {

/// Integers in device memory: a gate and a multiplier for each column. Null reads as 0.
using Watched = std::array<const int*, std::size_t{2} * kWidestBlock>;

struct Interval {
  std::array<int, std::tuple_size_v<Watched>> seen{};  ///< As it began.
  Count kernels = 1;
  std::optional<double> device_ms;
};

/// Times stretches of a queue's work, one after another, without waiting for them.
class IntervalClock {
 public:
  struct Native;
  static constexpr std::size_t kCapacity = 256;

  explicit IntervalClock(Queue& queue);

  /// At most kCapacity times between two collections.
  void start(const Watched& watched);
  void stop() noexcept;

  /// Waits for the intervals. A failure of the device is left to the queue's next wait.
  std::vector<Interval> collect();

 private:
  Queue& queue_;
  std::vector<Interval> intervals_;
};

/// A range on the calling thread, for profilers.
void push_range(const char* name);
void pop_range() noexcept;

}  // namespace warmsolve::solvers::WS_DEVICE
