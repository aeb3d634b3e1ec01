#include "solvers/input.hpp"

#include "solvers/error.hpp"
#include "solvers/text.hpp"

namespace warmsolve::solvers {

MatrixBytes check_shape(const MatrixShape& shape) {
  const std::string matrix =
      text("a ", shape.rows, " x ", shape.columns, " matrix with ", shape.entries, " entries");
  if (shape.rows < 1 || shape.columns < 1 || shape.entries < 0) {
    throw Error(Fault::invalid_input, matrix + " is impossible: it needs at least one row and one column");
  }
  const std::int64_t most_entries = is_dense(shape.layout) ? kMaxDenseEntries : kMaxEntries;
  if (shape.rows > kMaxRows || shape.columns > kMaxRows || shape.entries > most_entries) {
    throw Error(Fault::invalid_input, text(matrix, " is past the limits of ", kMaxRows,
                                           " rows or columns and ", most_entries, " entries"));
  }
  if (is_dense(shape.layout)) {
    if (shape.entries == shape.rows * shape.columns)
      return {0, 0, scalar_bytes(shape.scalar_type) * shape.entries};
    throw Error(Fault::invalid_input, matrix + " is not dense: that takes a value for each row and column");
  }
  // Memory must grow with what was sent, not with what was declared.
  constexpr std::int64_t kEmptyRowsAllowed = 1 << 20;
  if (shape.rows > 2 * shape.entries + kEmptyRowsAllowed) {
    throw Error(Fault::invalid_input, matrix + " is refused: most of its rows are empty");
  }
  const std::size_t index = shape.index_type == IndexType::int32 ? 4 : 8;
  return {index * (shape.layout == Layout::csr ? shape.rows + 1 : shape.entries),
          index * (shape.layout == Layout::csc ? shape.columns + 1 : shape.entries),
          scalar_bytes(shape.scalar_type) * shape.entries};
}

}  // namespace warmsolve::solvers
