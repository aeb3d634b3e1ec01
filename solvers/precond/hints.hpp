#pragma once

#include "solvers/device/buffer.hpp"
#include "solvers/input.hpp"
#include "solvers/scalar.hpp"

namespace warmsolve::solvers::WS_FIELD {

/// What the user knows of the problem beyond its matrix. See SystemInput.
struct Hints {
  /// Copies and checks them. Throws Error.
  Hints(Queue& queue, const SystemInput& input);

  Buffer<double> coordinates;
  int axes;
  Buffer<Scalar> near_nullspace;
  Buffer<Scalar> nullspace;

  [[nodiscard]] Count nodes() const { return coordinates.empty() ? 0 : coordinates.size() / axes; }
};

}  // namespace warmsolve::solvers::WS_FIELD
