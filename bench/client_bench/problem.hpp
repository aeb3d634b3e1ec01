#pragma once

#include <cstdint>
#include <filesystem>
#include <span>
#include <vector>

#include "client/system_view.hpp"

namespace warmsolve::bench {

/// A real system in CSR form, and the independent check of solutions to it.
struct Problem {
  /// Reads the raw arrays that bench/catalog.py has written into `folder`.
  explicit Problem(const std::filesystem::path& folder);

  [[nodiscard]] std::size_t rows() const { return rhs.size(); }

  /// The matrix and its coordinates, where they lie.
  [[nodiscard]] SystemView view() const;

  /// Distinct right-hand sides of the same kind: each is the problem's own, rotated further.
  [[nodiscard]] std::vector<double> right_hand_sides(std::size_t count) const;

  /// The largest relative residual of the columns. Throws if it misses the default tolerance.
  // NOLINTNEXTLINE(modernize-use-nodiscard): the check is of use without the figure.
  double check(std::span<const double> b, std::span<const double> x) const;

  std::vector<std::int32_t> offsets;
  std::vector<std::int32_t> columns;
  std::vector<double> values;
  std::vector<double> rhs;
  std::vector<double> coordinates;  ///< Empty, or three axes, one after another.
};

}  // namespace warmsolve::bench
