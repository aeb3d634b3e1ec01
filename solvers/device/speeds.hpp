#pragma once

namespace warmsolve::solvers {

/// What estimates of time know of a device. They are nominal figures, so that estimates are repeatable.
struct Speeds {
  bool gpu;
  double bytes_per_ms;
  double kernel_ms;  ///< The least that a step of a recorded loop takes.
};

}  // namespace warmsolve::solvers
