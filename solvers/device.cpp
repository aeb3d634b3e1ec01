#include "solvers/device.hpp"

#include <regex>

#include "solvers/backends.hpp"
#include "solvers/error.hpp"
#include "solvers/text.hpp"

namespace warmsolve::solvers {

#ifndef WARMSOLVE_HAS_CUDA
bool cuda::gpu_present() {
  return false;
}

std::unique_ptr<Device> cuda::open(int /*ordinal*/, const DeviceOptions& /*options*/) {
  throw Error(Fault::invalid_input, "this build has no CUDA device: it was made without a CUDA toolkit");
}
#endif

bool gpu_present() {
  return cuda::gpu_present();
}

std::unique_ptr<Device> open_device(const DeviceOptions& options) {
  if (options.name == "cpu" || (options.name == "auto" && !gpu_present())) return cpu::open(0, options);
  std::smatch parts;
  if (!std::regex_match(options.name, parts, std::regex("auto|cuda(?::([0-9]{1,3}))?"))) {
    throw Error(Fault::invalid_input,
                text("unknown device '", options.name, "': use auto, cpu, cuda or cuda:N"));
  }
  return cuda::open(parts[1].matched ? std::stoi(parts[1]) : 0, options);
}

}  // namespace warmsolve::solvers
