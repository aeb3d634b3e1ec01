#pragma once

// Systems whose scalar type is chosen at run time, so that one test body serves all four.

#include "tests/solvers/fixture.hpp"
#include "tests/solvers/reference.hpp"

namespace warmsolve::solvers::test {

struct Scalars {
  const char* name;
  ScalarType type;
  bool complex;
  bool single;

  [[nodiscard]] double epsilon() const { return single ? 0x1p-23 : 0x1p-52; }
  [[nodiscard]] double rtol() const { return single ? 2e-5 : 1e-10; }
  /// The nearest values that the type holds.
  [[nodiscard]] Values rounded(const Values& values) const;
};

inline constexpr std::array kScalars{
    Scalars{"float64", ScalarType::float64, false, false},
    Scalars{"float32", ScalarType::float32, false, true},
    Scalars{"complex128", ScalarType::complex128, true, false},
    Scalars{"complex64", ScalarType::complex64, true, true},
};

using Raw = std::vector<std::byte>;

Raw encode(const Values& values, const Scalars& scalars);
Values decode(const Raw& raw, const Scalars& scalars);

struct TypedSolution : ColumnReport {
  Values x;
  SolveReport report;
};

struct TypedSystem {
  TypedSystem(Device& device, const Scalars& kind, Sparse matrix, Sparse preconditioning = {});

  /// `matrix` has the same pattern.
  UpdateReport update(Sparse matrix, UpdateSetup setup = UpdateSetup::automatic);

  [[nodiscard]] Values row_sums(Orientation orientation) const;

  [[nodiscard]] TypedSolution solve(const Values& b, const SolveOptions& options,
                                    const Values& guess = {}) const;

  /// Expects convergence to `exact`, and a reported residual that the reference arithmetic confirms. For
  /// systems whose condition number is at most a few hundred.
  TypedSolution expect_solved(const Values& b, const Values& exact, const SolveOptions& options) const;

  Scalars scalars;
  Sparse a;  ///< As the system holds it: rounded to its type.
  std::unique_ptr<System> system;
};

}  // namespace warmsolve::solvers::test
