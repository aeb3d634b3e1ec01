#pragma once

#include <functional>
#include <memory>

#include "solvers/device/queue.hpp"

namespace warmsolve::solvers::WS_DEVICE {

/// A body that the device repeats, without the host, until one of its kernels sets the device's `*halt`; the
/// kernels after that one do nothing. The body may only queue kernels, and always the same ones: CUDA records
/// it once, as a graph with a WHILE node, unless the device was opened to step from the host.
class Loop {
 public:
  /// `usual_turns` is how often the body mostly runs before it halts, or 0 if that varies.
  Loop(Queue& queue, const int* halt, std::function<void()> body, int usual_turns = 0);
  ~Loop();

  void run();

 private:
  struct Recording;

  Queue& queue_;
  const int* halt_;
  std::function<void()> body_;
  std::unique_ptr<Recording> recording_;
};

}  // namespace warmsolve::solvers::WS_DEVICE
