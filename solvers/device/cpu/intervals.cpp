#include "solvers/device/intervals.hpp"

#include <utility>

namespace warmsolve::solvers::cpu {

IntervalClock::IntervalClock(Queue& queue) : queue_(queue) {}

void IntervalClock::start(const Watched& watched) {
  std::ranges::transform(watched, intervals_.emplace_back().seen.begin(),
                         [](const int* value) { return value != nullptr ? *value : 0; });
}

void IntervalClock::stop() noexcept {}

std::vector<Interval> IntervalClock::collect() {
  return std::exchange(intervals_, {});
}

void push_range(const char* /*name*/) {}
void pop_range() noexcept {}

}  // namespace warmsolve::solvers::cpu
