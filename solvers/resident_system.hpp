#pragma once

#include <memory>

#include "solvers/device/hardware.hpp"
#include "solvers/system.hpp"

namespace warmsolve::solvers::WS_DEVICE {

using SystemMaker = std::unique_ptr<System>(Hardware& hardware, const SystemInput& input);

// One for each compilation of resident_system.cpp, and of dense/system.cpp.
namespace real_field::double_precision {
SystemMaker make_system;
SystemMaker make_dense_system;
}  // namespace real_field::double_precision
namespace real_field::single_precision {
SystemMaker make_system;
SystemMaker make_dense_system;
}  // namespace real_field::single_precision
namespace complex_field::double_precision {
SystemMaker make_system;
SystemMaker make_dense_system;
}  // namespace complex_field::double_precision
namespace complex_field::single_precision {
SystemMaker make_system;
SystemMaker make_dense_system;
}  // namespace complex_field::single_precision

}  // namespace warmsolve::solvers::WS_DEVICE
