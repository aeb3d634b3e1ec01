#pragma once

#include <array>
#include <cstddef>
#include <cstring>

#include "solvers/input.hpp"

namespace warmsolve::solvers {

/// A real number, laid out as a scalar of the given type, for a library that takes its address.
struct alignas(16) Coefficient {
  Coefficient(double value, ScalarType type) {
    const auto single = static_cast<float>(value);
    if (is_single(type)) {
      std::memcpy(bytes.data(), &single, sizeof(single));
    } else {
      std::memcpy(bytes.data(), &value, sizeof(value));
    }
  }

  std::array<std::byte, 16> bytes{};
};

}  // namespace warmsolve::solvers
