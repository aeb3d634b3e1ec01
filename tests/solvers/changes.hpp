#pragma once

// Other values on a test matrix's pattern.

#include <cmath>

#include "tests/solvers/typed.hpp"

namespace warmsolve::solvers::test {

inline constexpr std::array kUpdateSetups{UpdateSetup::automatic, UpdateSetup::keep, UpdateSetup::refresh,
                                          UpdateSetup::rebuild};

/// `a` has the entries of the upload, in their order.
inline UpdateReport update(System& system, const Triplets& a, UpdateSetup setup = UpdateSetup::automatic) {
  return system.update({.values = bytes(a.values), .setup = setup});
}

/// Shrinks each pair of mirrored entries by its own factor, which keeps symmetry and dominance.
inline Sparse loosened(Sparse a, unsigned seed) {
  const Vector shares = noise(static_cast<int>(a.size()), seed);
  for (int i = 0; i < std::ssize(a); ++i) {
    for (auto& [j, value] : a[i]) value *= i == j ? 3 : 2 + shares[i] * shares[j];
  }
  return a;
}

/// Diffusion whose coefficient swings smoothly between 1 / contrast and contrast.
inline Triplets wavy(Point size, double contrast, double phase = 0, bool neumann = false) {
  const auto k = [=](Point cell, int) {
    return std::pow(contrast, std::sin(9.0 * cell[0] / size[0] + phase) *
                                  std::cos(7.0 * cell[1] / size[1] + cell[2] * 0.2));
  };
  return diffusion(size, k, neumann);
}

/// Adds a wind along the numbering, by one-sided differences.
inline Triplets blown(Triplets a, int side, double speed) {
  for (int i = 0; i < a.n; ++i) {
    a.add(i, i, speed);
    if (i % side > 0) a.add(i, i - 1, -speed);
  }
  return a;
}

/// Replaces the row by the identity's, and keeps its other entries as zeros.
inline Triplets with_row_fixed(Triplets a, int row) {
  bool first = true;
  for (std::size_t e = 0; e < a.values.size(); ++e) {
    if (a.rows[e] == row) a.values[e] = a.columns[e] == row && std::exchange(first, false) ? 1 : 0;
  }
  return a;
}

/// Solves, expects a residual that the reference arithmetic confirms, and returns the result.
inline Solution expect_solved(System& system, const Triplets& a, const Vector& b,
                              const SolveOptions& options) {
  Solution solution = solve(system, b, options);
  EXPECT_EQ(solution.reason, StopReason::rtol) << solution.message;
  EXPECT_LE(relative_residual(a, solution.x, b), 1.05 * options.rtol.value_or(1e-8));
  return solution;
}

}  // namespace warmsolve::solvers::test
