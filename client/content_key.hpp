#pragma once

#include <string>

#include "client/system_view.hpp"

namespace warmsolve::detail {

/// A 128-bit hash of the shape, the types and of every array.
std::string content_key(const SystemView& system);

}  // namespace warmsolve::detail
