#pragma once

#include <optional>
#include <string>

#include "client/conversion.hpp"
#include "client/io/read.hpp"
#include "client/system_view.hpp"

namespace warmsolve::cli {

OwnedNumbers take_numbers(io::Typed typed);

/// Moves an array's numbers out, as the type that they are sent in.
template <class Array>
OwnedNumbers take_numbers(Array& array, bool single) {
  return take_numbers(io::to_typed(std::move(array.values), std::exchange(array.imaginary, {}), single));
}

/// A matrix, sparse or dense, and the file that it came from.
class MatrixFile {
 public:
  MatrixFile(std::string name, io::PetscScalar petsc_scalar);

  [[nodiscard]] bool dense() const { return is_dense(shape_.layout); }
  [[nodiscard]] std::int64_t rows() const { return shape_.rows; }
  [[nodiscard]] std::int64_t columns() const { return shape_.columns; }
  /// The file's own.
  [[nodiscard]] v1::ScalarType type() const { return type_; }

  /// Keeps only the nonzero values of a dense matrix.
  void make_sparse();
  /// `layout` is one of the two dense ones.
  void make_dense(v1::Layout layout);

  /// Throws unless this can stand in or beside `other`, a matrix of this size and type.
  void check_fits(std::int64_t other_rows, std::int64_t other_columns, v1::ScalarType other_type,
                  const std::string& other) const;

  /// The indices where they lie, with these values.
  [[nodiscard]] SystemView view(Numbers values) const;

  /// Moves the numbers out. Throws for one that single precision cannot hold.
  OwnedNumbers take_values(bool single);

  std::string path;
  io::SparseMatrix matrix;  ///< Empty if it is dense.
  std::optional<io::DenseBlock> rhs;

 private:
  void adopt(io::DenseMatrix dense);

  MatrixView shape_;  ///< Its layout counts only if it is dense.
  v1::ScalarType type_ = v1::SCALAR_TYPE_FLOAT64;
  OwnedNumbers dense_values_;
};

}  // namespace warmsolve::cli
