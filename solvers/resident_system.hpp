#pragma once

#include <memory>

#include "solvers/device/hardware.hpp"
#include "solvers/system.hpp"

namespace warmsolve::solvers::WS_DEVICE {

std::unique_ptr<System> make_system(Hardware& hardware, const SystemInput& input);

}  // namespace warmsolve::solvers::WS_DEVICE
