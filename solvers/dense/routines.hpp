#pragma once

// What dense systems take from libraries: BLAS and LAPACK on the CPU, cuBLAS and cuSOLVER on a GPU. Matrices
// are column-major, in device memory. Work goes in the order of the queue, but cannot be recorded.

#include <memory>

#include "solvers/device/buffer.hpp"

namespace warmsolve::solvers::WS_DEVICE {

/// y = weight * S x, or weight * Sᵀx, for several columns; or y += the same.
struct MatrixProduct {
  const void* s;
  Count rows;  ///< Of S, like the columns.
  Count columns;
  Count stride;
  bool transposed;
  const void* x;
  Count x_stride;
  void* y;
  Count y_stride;
  Count width;  ///< The columns of x and y.
  double weight;
  bool adds;
};

/// A square matrix that its factors overwrite: L U with row exchanges, or L Lᴴ from the lower triangle.
struct SquareFactors {
  void* values;
  Count order;
  Count* pivots;  ///< Takes the row that each was exchanged with, counting from 1. Null for Cholesky.
};

/// A triangle T of a square matrix. The rest is not read.
struct DenseTriangle {
  const void* values;
  Count order;
  Count stride;
  bool lower;
  bool unit_diagonal;
};

/// For one scalar type. Its members throw Error.
class Routines {
 public:
  virtual ~Routines() = default;

  virtual void multiply(const MatrixProduct& product) = 0;

  /// Waits. False if a pivot was zero, or for Cholesky, not positive. LU's factors are complete even so.
  virtual bool factor(const SquareFactors& factors) = 0;

  /// Overwrites the columns of x with T⁻¹x or T⁻ᵀx.
  virtual void substitute(const DenseTriangle& triangle, bool transposed, void* x, Count x_stride,
                          Count columns) = 0;
};

/// On a GPU, the first call loads the libraries. Work space comes from the queue. Throws Error.
std::unique_ptr<Routines> open_routines(Queue& queue, ScalarType type);

/// Queues a copy of lines that start `stride` bytes apart in host memory, and closes the gaps between them.
void gather_lines(Queue& queue, void* to, const void* from, Count line_bytes, Count lines, Count stride);

}  // namespace warmsolve::solvers::WS_DEVICE
