#pragma once

// What each compilation of the algorithms offers to open_device().

#include <memory>

#include "solvers/device.hpp"

namespace warmsolve::solvers {

namespace cpu {
std::unique_ptr<Device> open(int ordinal, const DeviceOptions& options);
}

namespace cuda {
bool gpu_present();
std::unique_ptr<Device> open(int ordinal, const DeviceOptions& options);
}  // namespace cuda

}  // namespace warmsolve::solvers
