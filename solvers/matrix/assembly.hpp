#pragma once

#include "solvers/input.hpp"
#include "solvers/matrix/csr.hpp"

namespace warmsolve::solvers::WS_FIELD {

/// A matrix's arrays on the device, as they came: out of the client's reach, but not yet checked.
struct RawMatrix {
  MatrixShape shape;
  Buffer<Index> row_indices;  ///< Two words an index if they are 64-bit; so are the columns.
  Buffer<Index> column_indices;
  Buffer<Scalar> values;
};

/// Copies values of this type to the device, and widens them to double precision.
Buffer<Scalar> upload_values(Queue& queue, Bytes values, ScalarType type);

/// Throws Error if the arrays' lengths do not fit the shape.
RawMatrix upload_matrix(Queue& queue, const SystemInput& input);

/// Sorts the entries and sums repeated ones in their given order. Throws Error, giving the place, for a bad
/// offset or index or a value that is not finite.
Csr assemble(Queue& queue, RawMatrix raw);

}  // namespace warmsolve::solvers::WS_FIELD
