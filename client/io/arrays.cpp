#include "client/io/arrays.hpp"

#include <algorithm>
#include <cmath>
#include <set>
#include <utility>

#include "client/io/error.hpp"

namespace warmsolve::io {
namespace {

constexpr std::int64_t kMaxExpandedValues = std::int64_t{1} << 28;

template <class Real>
std::vector<std::complex<Real>> interleave(const std::vector<double>& real,
                                           const std::vector<double>& imaginary) {
  std::vector<std::complex<Real>> numbers(real.size());
  for (std::size_t k = 0; k < real.size(); ++k) {
    numbers[k] = {static_cast<Real>(real[k]), static_cast<Real>(imaginary[k])};
  }
  return numbers;
}

}  // namespace

SparseMatrix to_sparse(Array array, std::string_view name) {
  if (auto* matrix = std::get_if<SparseMatrix>(&array)) return std::move(*matrix);
  const auto& block = std::get<DenseBlock>(array);
  if (std::max(block.rows, block.columns) > kMaxIndex) {
    throw Error(name, "{} x {} is past the limit of {} rows or columns", block.rows, block.columns,
                kMaxIndex);
  }
  SparseMatrix matrix{.rows = block.rows, .columns = block.columns, .single = block.single};
  block.for_each_place([&](std::int64_t row, std::int64_t column, std::size_t k) {
    if (number_at(block, k) != 0.0) matrix.add_from(row, column, block, k);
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
  const auto spread = [&](const std::vector<double>& parts) {
    std::vector<double> dense(matrix.rows * matrix.columns);
    matrix.for_each_place(
        [&](Index row, Index column, std::size_t k) { dense[column * matrix.rows + row] += parts[k]; });
    return dense;
  };
  DenseBlock block{.rows = matrix.rows,
                   .columns = matrix.columns,
                   .values = spread(matrix.values),
                   .single = matrix.single};
  if (!matrix.imaginary.empty()) block.imaginary = spread(matrix.imaginary);
  return block;
}

void check_finite(std::complex<double> value, std::int64_t row, std::int64_t column, std::string_view name) {
  if (std::isfinite(value.real()) && std::isfinite(value.imag())) return;
  const bool real = !std::isfinite(value.real());
  throw Error(name, "the {} at row {}, column {} (from 0) is {}; values must be finite",
              real ? "value" : "imaginary part", row, column, real ? value.real() : value.imag());
}

void check_fits_single(const SparseMatrix& matrix, std::string_view name) {
  using Limits = std::numeric_limits<float>;
  const auto size_of = [&](std::size_t k) {
    const std::complex<double> value = number_at(matrix, k);
    return std::max(std::abs(value.real()), std::abs(value.imag()));
  };
  std::set<Index> tiny_rows;
  matrix.for_each_place([&](Index row, Index column, std::size_t k) {
    if (size_of(k) > Limits::max()) {
      throw Error(name, "the value at row {}, column {} (from 0), of size {}, overflows single precision",
                  row, column, size_of(k));
    }
    if (size_of(k) > 0 && size_of(k) < Limits::min()) tiny_rows.insert(row);
  });
  matrix.for_each_place([&](Index row, Index /*column*/, std::size_t k) {
    if (size_of(k) >= Limits::min()) tiny_rows.erase(row);
  });
  if (tiny_rows.empty()) return;
  throw Error(name, "every value in row {} (from 0) underflows single precision", *tiny_rows.begin());
}

Typed to_typed(std::vector<double> values, const std::vector<double>& imaginary, bool single) {
  if (!imaginary.empty()) {
    return single ? Typed(interleave<float>(values, imaginary))
                  : Typed(interleave<double>(values, imaginary));
  }
  if (single) return std::vector<float>(values.begin(), values.end());
  return values;
}

DenseMatrix to_dense_matrix(DenseBlock block) {
  return {.rows = block.rows,
          .columns = block.columns,
          .values = to_typed(std::move(block.values), block.imaginary, block.single)};
}

}  // namespace warmsolve::io
