#pragma once

#include <algorithm>
#include <cstdint>
#include <utility>
#include <vector>

#include "client/io/arrays.hpp"

namespace warmsolve::problems {

/// Builds a square csr matrix row by row. Within a row, columns come in any order, each at most once.
class RowBuilder {
 public:
  RowBuilder(std::int64_t rows, std::int64_t usual_row_length)
      : matrix_{.layout = io::Layout::csr, .rows = rows, .columns = rows, .row_indices = {0}} {
    matrix_.column_indices.reserve(rows * usual_row_length);
    matrix_.values.reserve(rows * usual_row_length);
  }

  void add(std::int64_t column, double value) { row_.emplace_back(static_cast<io::Index>(column), value); }

  void end_row() {
    std::ranges::sort(row_);
    for (const auto& [column, value] : row_) {
      matrix_.column_indices.push_back(column);
      matrix_.values.push_back(value);
    }
    matrix_.row_indices.push_back(static_cast<io::Index>(matrix_.values.size()));
    row_.clear();
  }

  io::SparseMatrix finish() && { return std::move(matrix_); }

 private:
  io::SparseMatrix matrix_;
  std::vector<std::pair<io::Index, double>> row_;
};

}  // namespace warmsolve::problems
