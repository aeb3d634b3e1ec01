#include "solvers/precond/hints.hpp"

#include "solvers/device/kernels.hpp"
#include "solvers/text.hpp"

namespace warmsolve::solvers::WS_DEVICE {
namespace {

Buffer<Scalar> checked_columns(Queue& queue, Bytes host, Count rows, Count most_columns, const char* name) {
  if (host.empty()) return {};
  const auto bytes = static_cast<Count>(host.size());
  const Count column_bytes = rows * static_cast<Count>(sizeof(Scalar));
  if (bytes % column_bytes != 0 || bytes / column_bytes > most_columns) {
    throw Error(Fault::invalid_input, text("the ", name, " must be 1 to ", most_columns, " columns of ", rows,
                                           " values, not ", bytes, " bytes"));
  }
  auto columns = to_device<Scalar>(queue, host);
  const auto bad = find_first(queue, columns.size(), [values = columns.data()] WS_KERNEL(Count k) {
    return !std::isfinite(values[k]);
  });
  if (bad) {
    throw Error(Fault::invalid_input, text("row ", *bad % rows, ", column ", *bad / rows,
                                           " (counting from 0) of the ", name, " is not finite"));
  }
  return columns;
}

Buffer<Scalar> checked_coordinates(Queue& queue, const SystemInput& input) {
  if (input.coordinates.empty()) return {};
  if (input.axes < 1 || input.axes > 3) {
    throw Error(Fault::invalid_input,
                text("the coordinates must have 1 to 3 columns, one an axis, not ", input.axes));
  }
  const auto nodes = static_cast<Count>(input.coordinates.size() / sizeof(Scalar)) / input.axes;
  const Count rows = input.shape.rows;
  if (nodes == 0 || rows % nodes != 0 || rows / nodes > kMaxBlockSize) {
    throw Error(Fault::invalid_input,
                text("the coordinates give ", nodes, " nodes, which does not divide the matrix's ", rows,
                     " rows into 1 to ", kMaxBlockSize, " unknowns a node"));
  }
  return checked_columns(queue, input.coordinates, nodes, input.axes, "coordinates");
}

}  // namespace

Hints::Hints(Queue& queue, const SystemInput& input)
    : coordinates(checked_coordinates(queue, input)),
      axes(input.axes),
      near_nullspace(
          checked_columns(queue, input.near_nullspace, input.shape.rows, kMaxNullVectors, "near-nullspace")),
      nullspace(checked_columns(queue, input.nullspace, input.shape.rows, kMaxNullVectors, "nullspace")) {}

}  // namespace warmsolve::solvers::WS_DEVICE
