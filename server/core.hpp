#pragma once

#include <cstdint>
#include <string>

#include "server/host_memory.hpp"
#include "server/lifecycle.hpp"
#include "server/meter.hpp"
#include "server/sessions.hpp"
#include "server/watchdog.hpp"
#include "solvers/device.hpp"

namespace warmsolve::server {

/// The state that every request works on, whichever way it arrived.
struct Core {
  Core(solvers::Device& opened, std::int64_t host_memory_limit, bool always_stage)
      : device(opened),
        device_name(opened.info().name),
        staged(on_gpu() || always_stage),
        host_memory(host_memory_limit) {}

  [[nodiscard]] bool on_gpu() const { return device_name != "cpu"; }

  /// Whether a link's two threads may poll for each other. The CPU device needs the cores itself, and among
  /// many requests a wake-up delays nothing.
  [[nodiscard]] bool has_cores_to_spin() {
    constexpr std::int64_t kFewRequests = 2;
    return on_gpu() && lifecycle.requests().users() <= kFewRequests;
  }

  solvers::Device& device;
  const std::string device_name;
  const bool staged;  ///< Whether vectors are copied to the device and back outside the solver.
  const Clock::time_point started = Clock::now();
  HostBudget host_memory;
  Meter meter;
  SessionTable sessions;
  Lifecycle lifecycle;
  Usage clients;  ///< Calls of any kind, and open links.
  Watchdog watchdog;
};

}  // namespace warmsolve::server
