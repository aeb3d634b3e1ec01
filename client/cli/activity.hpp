#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <optional>
#include <stop_token>
#include <string>
#include <thread>
#include <utility>

#include "client/control.hpp"
#include "client/io/progress.hpp"

namespace warmsolve::cli {

using Clock = std::chrono::steady_clock;
using Deadline = std::optional<Clock::time_point>;

Deadline deadline_after(std::optional<double> seconds);

class Stopwatch {
 public:
  /// The milliseconds since the last lap.
  double lap() {
    const Clock::time_point before = std::exchange(last_, Clock::now());
    return std::chrono::duration<double, std::milli>(last_ - before).count();
  }

 private:
  Clock::time_point last_ = Clock::now();
};

/// One stage of a command, from construction to destruction; one at a time. If it lasts and standard error
/// is a terminal, a line there shows its progress.
///
/// Once it has given out progress() or control(), Ctrl-C ends its work with ErrorCode::cancelled, and a
/// second Ctrl-C ends the process.
class Activity {
 public:
  /// A stage that prints lines of its own is not `shown`.
  explicit Activity(std::string label, bool shown = true);
  Activity(const Activity&) = delete;
  Activity& operator=(const Activity&) = delete;
  ~Activity();

  io::Progress progress();
  Control control(Deadline deadline);

  [[nodiscard]] double elapsed_ms() const;

 private:
  void advance(std::int64_t done, std::int64_t total);
  void watch(const std::stop_token& finished);
  void draw() const;

  std::string label_;
  bool shown_;
  Clock::time_point start_ = Clock::now();
  std::atomic<double> fraction_ = 0;
  std::stop_source cancel_;
  std::jthread watcher_;
};

}  // namespace warmsolve::cli
