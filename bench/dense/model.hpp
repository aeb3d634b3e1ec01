#pragma once

// What warmsolve and its peers are both given in the dense benchmarks.

#include <cstdint>
#include <stdexcept>
#include <string>
#include <vector>

namespace warmsolve::bench {

/// The words WORK ROWS COLUMNS VECTORS REPEAT.
struct DenseTask {
  explicit DenseTask(const std::vector<std::string>& words)
      : work(words.at(0)),
        rows(std::stoi(words.at(1))),
        columns(std::stoi(words.at(2))),
        vectors(std::stoi(words.at(3))),
        repeat(std::stoi(words.at(4))) {
    if (!solves() && work != "product" && !transposed()) throw std::runtime_error("no such work: " + work);
  }

  /// Solves are in double precision, and so is the multi-dot. The other products are in single.
  [[nodiscard]] bool solves() const { return work == "lu" || work == "cholesky"; }
  [[nodiscard]] bool transposed() const { return work == "transposed" || work == "multi-dot"; }
  [[nodiscard]] bool single() const { return work == "product" || work == "transposed"; }
  [[nodiscard]] std::int64_t inputs() const { return transposed() ? rows : columns; }
  [[nodiscard]] std::int64_t outputs() const { return transposed() ? columns : rows; }

  std::string work;
  std::int64_t rows;
  std::int64_t columns;
  int vectors;
  int repeat;
};

/// Repeatable noise in [-1, 1), which single precision holds exactly.
constexpr double noise(std::uint64_t i, std::uint64_t j) {
  std::uint64_t bits = ((i << 32) + j + 1) * 0x9e3779b97f4a7c15;
  bits = (bits ^ (bits >> 29)) * 0xbf58476d1ce4e5b9;
  bits = (bits ^ (bits >> 32)) * 0x94d049bb133111eb;
  return static_cast<double>(bits >> 40) * 0x1p-23 - 1;
}

/// Noise; or for Cholesky, symmetric noise with the order on its diagonal.
constexpr double entry(bool definite, std::int64_t order, std::int64_t i, std::int64_t j) {
  if (!definite) return noise(i, j);
  if (i == j) return static_cast<double>(order);
  return i < j ? noise(i, j) : noise(j, i);
}

/// Value k of the vectors, one after another.
constexpr double given(std::int64_t k) {
  return noise(~std::uint64_t{0}, k);
}

}  // namespace warmsolve::bench
