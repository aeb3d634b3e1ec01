// Reads a matrix file once, and prints the time and a digest of what was read, as JSON.

#include <fmt/core.h>

#include <chrono>
#include <cmath>
#include <cstdio>

#include "client/io/read.hpp"

int main(int argc, char** argv) try {
  if (argc != 2) throw std::invalid_argument("usage: read_bench FILE");
  const auto start = std::chrono::steady_clock::now();
  const warmsolve::io::SparseMatrix matrix = warmsolve::io::read_system(argv[1]).matrix;
  const std::chrono::duration<double> seconds = std::chrono::steady_clock::now() - start;

  double digest = 0;
  matrix.for_each_entry(
      [&](double row, double column, double value) { digest += (row + 2 * column + 1) * std::abs(value); });
  fmt::print("{{\"seconds\": {}, \"entries\": {}, \"digest\": {}}}\n", seconds.count(), matrix.values.size(),
             digest);
} catch (const std::exception& error) {
  fmt::print(stderr, "{}\n", error.what());
  return 2;
}
