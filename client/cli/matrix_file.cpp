#include "client/cli/matrix_file.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "client/cli/activity.hpp"

namespace warmsolve::cli {
namespace {

/// `from` has `lines` runs of equal length. Tiles keep both sides in cache.
template <class T>
OwnedNumbers transposed(std::span<const T> from, std::size_t lines) {
  constexpr std::size_t kTile = 32;
  const std::size_t length = from.size() / lines;
  std::vector<T> to(from.size());
  for (std::size_t first = 0; first < lines; first += kTile) {
    for (std::size_t k = 0; k < length; ++k) {
      for (std::size_t line = first; line < std::min(first + kTile, lines); ++line)
        to[k * lines + line] = from[line * length + k];
    }
  }
  return OwnedNumbers(std::move(to));
}

}  // namespace

OwnedNumbers take_numbers(io::Typed typed) {
  return std::visit([](auto& values) { return OwnedNumbers(std::move(values)); }, typed);
}

MatrixFile::MatrixFile(std::string name, io::PetscScalar petsc_scalar) : path(std::move(name)) {
  Activity reading("reading " + path);
  io::SystemFile file = io::read_operator(path, reading.progress(), petsc_scalar);
  rhs = std::move(file.rhs);
  matrix = std::move(file.matrix);
  shape_ = {.rows = matrix.rows, .columns = matrix.columns};
  type_ = scalar_type_of(!matrix.imaginary.empty(), matrix.single);
  if (file.dense) adopt(std::move(*file.dense));
}

void MatrixFile::adopt(io::DenseMatrix dense) {
  if (dense.rows == 0 || dense.columns == 0) throw io::Error(path, "the file holds no values");
  shape_ = {.layout = dense.by_rows ? v1::LAYOUT_DENSE_BY_ROWS : v1::LAYOUT_DENSE,
            .rows = dense.rows,
            .columns = dense.columns};
  dense_values_ = take_numbers(std::move(dense.values));
  type_ = dense_values_.view.type();
}

void MatrixFile::make_sparse() {
  if (!dense()) return;
  make_dense(v1::LAYOUT_DENSE);
  io::DenseBlock block{.rows = rows(), .columns = columns(), .single = is_single(type_)};
  dense_values_.view.visit([&](auto values) {
    for (const auto value : values) {
      block.values.push_back(std::real(value));
      if (is_complex(type_)) block.imaginary.push_back(std::imag(value));
    }
  });
  dense_values_ = {};
  matrix = io::to_sparse(std::move(block), path);
  shape_.layout = v1::LAYOUT_COO;
}

void MatrixFile::make_dense(v1::Layout layout) {
  if (!dense()) {
    matrix.single = false;  // Repeated entries may add up to more than it holds.
    adopt(io::to_dense_matrix(io::to_dense(std::exchange(matrix, {}), path)));
  }
  if (std::exchange(shape_.layout, layout) == layout) return;
  const std::size_t lines = layout == v1::LAYOUT_DENSE ? rows() : columns();
  dense_values_ = Numbers(dense_values_.view).visit([&](auto values) { return transposed(values, lines); });
}

void MatrixFile::check_fits(std::int64_t other_rows, std::int64_t other_columns, v1::ScalarType other_type,
                            const std::string& other) const {
  if (rows() != other_rows)
    throw io::Error(path, "this matrix has {} rows, but {} has {}", rows(), other, other_rows);
  if (columns() != other_columns) {
    throw io::Error(path, "this matrix has {} columns, but {} has {}", columns(), other, other_columns);
  }
  if (is_complex(type_) && !is_complex(other_type))
    throw io::Error(path, "this matrix is complex, but {} is real", other);
}

SystemView MatrixFile::view(Numbers values) const {
  if (dense()) return view_dense(rows(), columns(), values, shape_.layout);
  constexpr std::array kLayouts{v1::LAYOUT_CSR, v1::LAYOUT_CSC, v1::LAYOUT_COO};
  return view_matrix(kLayouts.at(static_cast<std::size_t>(matrix.layout)), matrix.rows, matrix.columns,
                     matrix.row_indices, matrix.column_indices, values);
}

OwnedNumbers MatrixFile::take_values(bool single) {
  if (!dense()) {
    if (single && !matrix.single) io::check_fits_single(matrix, path);
    return take_numbers(matrix, single);
  }
  OwnedNumbers own = std::exchange(dense_values_, {});
  if (single == is_single(type_)) return own;
  OwnedNumbers converted = OwnedNumbers::zeros(scalar_type_of(is_complex(type_), single), own.view.size());
  const bool by_rows = shape_.layout == v1::LAYOUT_DENSE_BY_ROWS;
  convert(own.view, converted.view, by_rows ? columns() : rows(),
          by_rows ? "the transpose of " + path : path);
  return converted;
}

}  // namespace warmsolve::cli
