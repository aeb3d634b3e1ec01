#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "solvers/input.hpp"
#include "solvers/system.hpp"

namespace warmsolve::solvers {

class Transfers;

struct DeviceOptions {
  std::string name = "auto";                 ///< auto, cpu, cuda or cuda:N.
  std::optional<std::int64_t> memory_limit;  ///< In bytes. Absent: all that the device has.
  bool step_from_host = false;               ///< Launch each kernel of a loop singly, for profilers.
};

struct DeviceInfo {
  std::string name;   ///< cpu or cuda:N.
  std::string model;  ///< Such as "NVIDIA H200".
  std::int64_t memory_limit = 0;
  std::int64_t memory_used = 0;
  double peak_bandwidth = 0;  ///< Bytes a second, from the memory's clock and bus; 0 if unknown.
};

/// Measurements, one for each repeat. Bandwidths are in bytes a second. The CPU has no copies to measure.
struct Probe {
  std::int64_t memory_bytes = 0;  ///< What each sample of memory_bandwidth read.
  std::int64_t copy_bytes = 0;    ///< What each copy moved.
  std::vector<double> memory_bandwidth;
  std::vector<double> to_device_pinned;
  std::vector<double> to_device_pageable;
  std::vector<double> from_device_pinned;
  std::vector<double> from_device_pageable;
  std::vector<double> launch_ms;  ///< To launch an empty kernel and wait for it.
};

inline constexpr int kMostProbeRepeats = 100;

/// One CPU or GPU. Thread-safe. It must outlive its systems.
class Device {
 public:
  virtual ~Device() = default;

  [[nodiscard]] virtual DeviceInfo info() const = 0;

  /// Copies, validates, assembles and analyses the matrix. Throws Error.
  virtual std::unique_ptr<System> create_system(const SystemInput& input) = 0;

  /// Takes 1 to kMostProbeRepeats samples, of some 30 ms each. It borrows at most half of the free budget, up
  /// to 1 GiB, and 32 MiB of host memory. Throws Error.
  virtual Probe probe(int repeats) = 0;

  [[nodiscard]] virtual Transfers& transfers() = 0;

  /// Makes copies to and from this page-aligned memory run at the bus's full speed. Throws Error.
  virtual void register_host_memory(std::span<std::byte> memory) = 0;

  /// Waits for whatever the device is running, so keep it off a request's path.
  virtual void unregister_host_memory(std::span<std::byte> memory) noexcept = 0;
};

/// Whether this build has the CUDA device and this host has a GPU, usable or not.
bool gpu_present();

/// `auto` is the CPU only where there is no GPU; a GPU that is present but unusable is an Error.
std::unique_ptr<Device> open_device(const DeviceOptions& options);

}  // namespace warmsolve::solvers
