#pragma once

#include <optional>

#include "client/io/arrays.hpp"

namespace warmsolve::io {

/// What a file holds: one array, or a system's matrix with the vectors that came with it.
struct Contents {
  Array array;
  std::optional<DenseBlock> rhs;
  std::optional<DenseBlock> guess;
};

}  // namespace warmsolve::io
