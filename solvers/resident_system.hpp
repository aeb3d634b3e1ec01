#pragma once

#include <memory>

#include "solvers/device/hardware.hpp"
#include "solvers/system.hpp"

namespace warmsolve::solvers::WS_DEVICE {

using SystemMaker = std::unique_ptr<System>(Hardware& hardware, const SystemInput& input);

// One for each compilation of resident_system.cpp.
namespace real_field::double_precision {
SystemMaker make_system;
}
namespace real_field::single_precision {
SystemMaker make_system;
}
namespace complex_field::double_precision {
SystemMaker make_system;
}
namespace complex_field::single_precision {
SystemMaker make_system;
}

}  // namespace warmsolve::solvers::WS_DEVICE
