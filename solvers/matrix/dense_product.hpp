#pragma once

#include "solvers/matrix/csr.hpp"

namespace warmsolve::solvers::WS_FIELD {

/// What an Operator multiplies by, where the matrix is dense.
class DenseProduct {
 public:
  virtual ~DenseProduct() = default;

  /// Queues A x, or |A||x|, and returns where it will be until the next call. Can be recorded.
  virtual const Scalar* times(const Scalar* x, Terms terms) const = 0;
  virtual const Scalar* times(const Narrow* x, Terms terms) const = 0;
};

}  // namespace warmsolve::solvers::WS_FIELD
