#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace warmsolve::solvers {

/// One row of a request's event log. Its times and amounts include those of the events inside it.
struct EventReport {
  std::string name;
  int parent = -1;     ///< The place of the row that holds this one, which comes earlier; or -1.
  bool fused = false;  ///< Its kernels do more than its name says.
  std::int64_t count = 0;
  std::int64_t kernels = 0;
  double wall_ms = 0;
  std::optional<double> device_ms;  ///< By the GPU's event clock.
  double flops = 0;
  double bytes = 0;
};

using Events = std::vector<EventReport>;

}  // namespace warmsolve::solvers
