#include "client/cli/matrix_file.hpp"

#include <array>
#include <utility>

#include "client/cli/activity.hpp"

namespace warmsolve::cli {

MatrixFile::MatrixFile(std::string name) : path(std::move(name)) {
  Activity reading("reading " + path);
  io::SystemFile file = io::read_system(path, reading.progress());
  matrix = std::move(file.matrix);
  rhs = std::move(file.rhs);
  if (matrix.rows != matrix.columns) {
    throw io::Error(path, "the matrix is {} x {}, not square", matrix.rows, matrix.columns);
  }
}

void MatrixFile::check_fits(std::int64_t rows, v1::ScalarType type, const std::string& other) const {
  if (matrix.rows != rows) {
    throw io::Error(path, "this matrix has {} rows, but {} has {}", matrix.rows, other, rows);
  }
  if (complex() && !is_complex(type)) throw io::Error(path, "this matrix is complex, but {} is real", other);
}

SystemView MatrixFile::view(Numbers values) const {
  constexpr std::array kLayouts{v1::LAYOUT_CSR, v1::LAYOUT_CSC, v1::LAYOUT_COO};
  return view_matrix(kLayouts.at(static_cast<std::size_t>(matrix.layout)), matrix.rows, matrix.columns,
                     matrix.row_indices, matrix.column_indices, values);
}

OwnedNumbers MatrixFile::take_values(bool single) {
  if (single && !matrix.single) io::check_fits_single(matrix, path);
  return take_numbers(matrix, single);
}

}  // namespace warmsolve::cli
