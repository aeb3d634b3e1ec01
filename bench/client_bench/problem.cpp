#include "bench/client_bench/problem.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <fstream>
#include <future>
#include <stdexcept>

namespace warmsolve::bench {
namespace {

/// The daemon stops at 1e-8; another order of summation may differ in the last places.
constexpr double kResidualLimit = 1.05e-8;

template <class T>
std::vector<T> read_array(const std::filesystem::path& path) {
  std::vector<T> array(std::filesystem::file_size(path) / sizeof(T));
  std::ifstream file(path, std::ios::binary);
  if (!file.read(reinterpret_cast<char*>(array.data()), std::ssize(array) * sizeof(T))) {
    throw std::runtime_error("cannot read " + path.native());
  }
  return array;
}

double relative_residual(const Problem& problem, const double* b, const double* x) {
  double residual_squares = 0;
  double b_squares = 0;
  for (std::size_t row = 0; row < problem.rows(); ++row) {
    double residual = b[row];
    for (std::int32_t k = problem.offsets[row]; k < problem.offsets[row + 1]; ++k)
      residual -= problem.values[k] * x[problem.columns[k]];
    residual_squares += residual * residual;
    b_squares += b[row] * b[row];
  }
  return std::sqrt(residual_squares / b_squares);
}

}  // namespace

Problem::Problem(const std::filesystem::path& folder)
    : offsets(read_array<std::int32_t>(folder / "offsets")),
      columns(read_array<std::int32_t>(folder / "columns")),
      values(read_array<double>(folder / "values")),
      rhs(read_array<double>(folder / "rhs")) {
  if (std::filesystem::exists(folder / "coordinates"))
    coordinates = read_array<double>(folder / "coordinates");
}

SystemView Problem::view() const {
  SystemView system = view_matrix(v1::LAYOUT_CSR, rows(), rows(), offsets, columns, values);
  system.coordinates = coordinates;
  system.axes = coordinates.empty() ? 0 : 3;
  return system;
}

std::vector<double> Problem::right_hand_sides(std::size_t count) const {
  std::vector<double> block(count * rows());
  for (std::size_t k = 0; k < count; ++k)
    std::ranges::rotate_copy(rhs, rhs.begin() + k * rows() / count, block.begin() + k * rows());
  return block;
}

double Problem::check(std::span<const double> b, std::span<const double> x) const {
  std::vector<std::future<double>> residuals;
  for (std::size_t first = 0; first < b.size(); first += rows()) {
    residuals.push_back(
        std::async(std::launch::async, relative_residual, std::cref(*this), &b[first], &x[first]));
  }
  double worst = 0;
  for (std::size_t k = 0; k < residuals.size(); ++k) {
    const double residual = residuals[k].get();
    if (!(residual <= kResidualLimit)) {
      throw std::runtime_error(fmt::format("column {} has a relative residual of {:.2e}", k + 1, residual));
    }
    worst = std::max(worst, residual);
  }
  return worst;
}

}  // namespace warmsolve::bench
