#pragma once

#include <optional>
#include <string>

#include "client/conversion.hpp"
#include "client/io/read.hpp"
#include "client/system_view.hpp"

namespace warmsolve::cli {

/// Moves an array's numbers out, as the type that they are sent in.
template <class Array>
OwnedNumbers take_numbers(Array& array, bool single) {
  return std::visit([](auto typed) { return OwnedNumbers(std::move(typed)); },
                    io::to_typed(std::move(array.values), std::exchange(array.imaginary, {}), single));
}

/// A square matrix, and the file that it came from.
struct MatrixFile {
  explicit MatrixFile(std::string name);

  [[nodiscard]] bool complex() const { return !matrix.imaginary.empty(); }

  /// Throws unless this can stand in or beside `other`, a matrix of this order and type.
  void check_fits(std::int64_t rows, v1::ScalarType type, const std::string& other) const;

  /// The indices where they lie, with these values.
  [[nodiscard]] SystemView view(Numbers values) const;

  /// Moves the numbers out of `matrix`. Throws for one that single precision cannot hold.
  OwnedNumbers take_values(bool single);

  std::string path;
  io::SparseMatrix matrix;
  std::optional<io::DenseBlock> rhs;
};

}  // namespace warmsolve::cli
