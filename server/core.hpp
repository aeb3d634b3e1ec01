#pragma once

#include <cstdint>
#include <string>

#include "server/host_memory.hpp"
#include "server/lifecycle.hpp"
#include "server/sessions.hpp"
#include "server/watchdog.hpp"
#include "solvers/device.hpp"

namespace warmsolve::server {

/// The state that every request works on, whichever way it arrived.
struct Core {
  Core(solvers::Device& opened, std::int64_t host_memory_limit)
      : device(opened), device_name(opened.info().name), host_memory(host_memory_limit) {}

  [[nodiscard]] bool on_gpu() const { return device_name != "cpu"; }

  solvers::Device& device;
  const std::string device_name;
  const Clock::time_point started = Clock::now();
  HostBudget host_memory;
  SessionTable sessions;
  Lifecycle lifecycle;
  Usage clients;  ///< Calls of any kind, and open shared-memory connections.
  Watchdog watchdog;
};

}  // namespace warmsolve::server
