#pragma once

#include <gtest/gtest.h>

#include <complex>
#include <map>
#include <optional>
#include <vector>

#include "solvers/direct/factors.hpp"
#include "solvers/error.hpp"

namespace warmsolve::solvers::direct {

using Number = std::complex<double>;
using Vector = std::vector<Number>;

/// A matrix in a form that is easy to build and to multiply by. A real one has no imaginary parts.
struct Sample {
  std::vector<std::map<int, Number>> rows;
  Kind kind = Kind::general;
  bool complex = false;

  [[nodiscard]] int size() const { return static_cast<int>(rows.size()); }
  [[nodiscard]] Vector times(const Vector& x) const;
  /// A·x for a random x.
  [[nodiscard]] Vector consistent_rhs() const;
  [[nodiscard]] Sample scaled(double factor) const;
};

/// Zeros are left out.
Sample dense(const std::vector<std::vector<double>>& rows, Kind kind);
/// A few entries a row. Only a definite one has a dominant diagonal.
Sample random_sparse(int size, Kind kind, bool complex, unsigned seed = 1);
/// On side^dimensions points. Under Neumann conditions its rows sum to 0.
Sample laplacian(int side, int dimensions, bool neumann = false);

inline Vector column_of(const Vector& block, std::ptrdiff_t rows, int k) {
  return {block.begin() + k * rows, block.begin() + (k + 1) * rows};
}

/// ‖b - Ax‖ / ‖b‖
double residual(const Sample& a, const Vector& b, const Vector& x);

/// cudss_general ignores any symmetry.
enum class Library { host, cudss, cudss_general };

/// Why the library cannot run here. Empty if it can.
std::string obstacle(Library library);

/// Analyses a sample where the library wants it, counts its memory, and expects all of that back at the end.
class Solver {
 public:
  Solver(const Sample& a, Library library, std::int64_t byte_limit = INT64_MAX);
  ~Solver();

  Pivots factor(const Sample& a);
  Pivots factor() { return factor(a_); }
  /// `b` may hold several columns, one after another.
  Vector solve(const Vector& b, int refinements = 0);
  [[nodiscard]] Cost cost() const { return factors_->cost(); }

  struct Usage {
    std::int64_t limit;
    std::int64_t held = 0;
    std::int64_t peak = 0;
    int allocations = 0;
    ~Usage() { EXPECT_EQ(held, 0); }
  } usage;

 private:
  class Place;

  Sample a_;
  std::unique_ptr<Place> place_;
  std::shared_ptr<void> offsets_, columns_, values_;
  std::unique_ptr<Factors> factors_;
};

/// The fault that `action` throws, if any.
template <class Action>
std::optional<Fault> fault_of(Action action) {
  try {
    action();
  } catch (const Error& error) {
    return error.fault();
  }
  return std::nullopt;
}

}  // namespace warmsolve::solvers::direct
