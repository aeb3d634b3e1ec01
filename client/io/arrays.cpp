#include "client/io/arrays.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "client/io/error.hpp"

namespace warmsolve::io {
namespace {

constexpr std::int64_t kMaxExpandedValues = std::int64_t{1} << 28;

template <class Visit>
void for_each_value(const DenseBlock& block, Visit visit) {
  auto value = block.values.begin();
  for (std::int64_t column = 0; value != block.values.end(); ++column) {
    for (std::int64_t row = 0; row < block.rows; ++row) visit(row, column, *value++);
  }
}

}  // namespace

SparseMatrix to_sparse(Array array, std::string_view name) {
  if (auto* matrix = std::get_if<SparseMatrix>(&array)) return std::move(*matrix);
  const auto& block = std::get<DenseBlock>(array);
  if (std::max(block.rows, block.columns) > kMaxIndex) {
    throw Error(name, "{} x {} is past the limit of {} rows or columns", block.rows, block.columns,
                kMaxIndex);
  }
  SparseMatrix matrix{.rows = block.rows, .columns = block.columns};
  for_each_value(block, [&](std::int64_t row, std::int64_t column, double value) {
    if (value != 0) matrix.add(row, column, value);
  });
  return matrix;
}

DenseBlock to_dense(Array array, std::string_view name) {
  if (auto* block = std::get_if<DenseBlock>(&array)) return std::move(*block);
  const auto& matrix = std::get<SparseMatrix>(array);
  if (matrix.rows * matrix.columns > kMaxExpandedValues) {
    throw Error(name, "vectors were expected, but this is a {} x {} sparse matrix", matrix.rows,
                matrix.columns);
  }
  DenseBlock block{matrix.rows, matrix.columns, std::vector<double>(matrix.rows * matrix.columns)};
  matrix.for_each_entry(
      [&](Index row, Index column, double value) { block.values[column * block.rows + row] += value; });
  return block;
}

void check_finite(const Array& array, std::string_view name) {
  const auto check = [&](std::int64_t row, std::int64_t column, double value) {
    if (!std::isfinite(value)) {
      throw Error(name, "the value at row {}, column {} (from 0) is {}; values must be finite", row, column,
                  value);
    }
  };
  if (const auto* matrix = std::get_if<SparseMatrix>(&array)) {
    matrix->for_each_entry(check);
  } else {
    for_each_value(std::get<DenseBlock>(array), check);
  }
}

}  // namespace warmsolve::io
