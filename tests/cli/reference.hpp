#pragma once

#include <algorithm>
#include <cmath>
#include <complex>
#include <vector>

#include "client/io/arrays.hpp"

// Arithmetic that owes nothing to the solvers, for real and complex arrays alike.
namespace warmsolve::testing {

inline io::DenseBlock row_sums(const io::SparseMatrix& a) {
  io::DenseBlock b{a.rows, 1, std::vector<double>(a.rows), std::vector<double>(a.rows)};
  a.for_each_place([&](io::Index row, io::Index /*column*/, std::size_t k) {
    b.values[row] += number_at(a, k).real();
    b.imaginary[row] += number_at(a, k).imag();
  });
  return b;
}

inline double worst_relative_residual(const io::SparseMatrix& a, const io::DenseBlock& b,
                                      const io::DenseBlock& x) {
  using Wide = std::complex<long double>;
  if (x.rows != b.rows || x.columns != b.columns) return HUGE_VAL;
  double worst = 0;
  for (std::int64_t start = 0; start < std::ssize(b.values); start += b.rows) {
    std::vector<Wide> product(b.rows);
    a.for_each_place([&](io::Index row, io::Index column, std::size_t k) {
      product[row] += Wide(number_at(a, k)) * Wide(number_at(x, start + column));
    });
    long double residual = 0;
    long double size = 0;
    for (std::int64_t row = 0; row < b.rows; ++row) {
      const Wide wanted(number_at(b, start + row));
      residual += std::norm(wanted - product[row]);
      size += std::norm(wanted);
    }
    if (size > 0) worst = std::max(worst, static_cast<double>(std::sqrt(residual / size)));
  }
  return worst;
}

}  // namespace warmsolve::testing
