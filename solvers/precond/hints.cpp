#include "solvers/precond/hints.hpp"

#include "solvers/matrix/assembly.hpp"
#include "solvers/text.hpp"

namespace warmsolve::solvers::WS_FIELD {
namespace {

void check_columns(Bytes host, Count rows, std::size_t value_bytes, Count most_columns, const char* name) {
  const auto bytes = static_cast<Count>(host.size());
  const Count column_bytes = rows * static_cast<Count>(value_bytes);
  if (bytes % column_bytes != 0 || bytes / column_bytes > most_columns) {
    throw Error(Fault::invalid_input, text("the ", name, " must be 1 to ", most_columns, " columns of ", rows,
                                           " values, not ", bytes, " bytes"));
  }
}

template <class T>
Buffer<T> checked_finite(Queue& queue, Buffer<T> columns, Count rows, const char* name) {
  const auto bad = find_first(queue, columns.size(),
                              [values = columns.data()] WS_KERNEL(Count k) { return !is_finite(values[k]); });
  if (bad) {
    throw Error(Fault::invalid_input, text("row ", *bad % rows, ", column ", *bad / rows,
                                           " (counting from 0) of the ", name, " is not finite"));
  }
  return columns;
}

Buffer<Scalar> checked_vectors(Queue& queue, Bytes host, const MatrixShape& shape, const char* name) {
  if (host.empty()) return {};
  check_columns(host, shape.rows, scalar_bytes(shape.scalar_type), kMaxNullVectors, name);
  return checked_finite(queue, upload_values(queue, host, shape.scalar_type), shape.rows, name);
}

Buffer<double> checked_coordinates(Queue& queue, const SystemInput& input) {
  if (input.coordinates.empty()) return {};
  if (input.axes < 1 || input.axes > 3) {
    throw Error(Fault::invalid_input,
                text("the coordinates must have 1 to 3 columns, one an axis, not ", input.axes));
  }
  const auto nodes = static_cast<Count>(input.coordinates.size() / sizeof(double)) / input.axes;
  const Count rows = input.shape.rows;
  if (nodes == 0 || rows % nodes != 0 || rows / nodes > kMaxBlockSize) {
    throw Error(Fault::invalid_input,
                text("the coordinates give ", nodes, " nodes, which does not divide the matrix's ", rows,
                     " rows into 1 to ", kMaxBlockSize, " unknowns a node"));
  }
  check_columns(input.coordinates, nodes, sizeof(double), input.axes, "coordinates");
  return checked_finite(queue, to_device<double>(queue, input.coordinates), nodes, "coordinates");
}

}  // namespace

Hints::Hints(Queue& queue, const SystemInput& input)
    : coordinates(checked_coordinates(queue, input)),
      axes(input.axes),
      near_nullspace(checked_vectors(queue, input.near_nullspace, input.shape, "near-nullspace")),
      nullspace(checked_vectors(queue, input.nullspace, input.shape, "nullspace")) {}

}  // namespace warmsolve::solvers::WS_FIELD
