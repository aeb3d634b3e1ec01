// Matrices that a method or a preconditioner cannot take as they are.

#include "tests/solvers/choices.hpp"
#include "tests/solvers/typed.hpp"

namespace warmsolve::solvers::test {
namespace {

using ::testing::AnyOf;

using Suitability = OnEachDevice;
WS_TEST_ON_EACH_DEVICE(Suitability);

Triplets from_rows(const std::vector<Vector>& rows) {
  Triplets a{static_cast<int>(rows.size())};
  for (int i = 0; i < a.n; ++i) {
    for (int j = 0; j < a.n; ++j) {
      if (rows[i][j] != 0) a.add(i, j, rows[i][j]);
    }
  }
  return a;
}

std::string why_not(System& system, const SolveOptions& options) {
  SCOPED_TRACE(label(options));
  return refusal(Fault::unsuitable, [&] { system.prepare(options); });
}

void expect_reported_shift(const SolveReport& report) {
  EXPECT_GT(report.shift, 0);
  EXPECT_THAT(report.notes, ::testing::Contains(HasSubstr("pivot")));
}

TEST_P(Suitability, HermitianIsToldFromComplexSymmetric) {
  for (const Scalars& scalars : kScalars) {
    for (const Family family : {Family::positive, Family::complex_symmetric, Family::general}) {
      SCOPED_TRACE(::testing::Message() << scalars.name << ", family " << static_cast<int>(family));
      const TypedSystem system(device(), scalars, random_matrix({family, 50, scalars.complex, 1, 1, true}));
      const MatrixInfo info = system.system->info().matrix;
      const bool real_symmetric = !scalars.complex && family != Family::general;
      EXPECT_EQ(info.scalar_type, scalars.type);
      EXPECT_EQ(info.hermitian, real_symmetric || family == Family::positive);
      EXPECT_EQ(info.symmetric, real_symmetric || family == Family::complex_symmetric);
    }
  }
}

TEST_P(Suitability, ImaginaryDiagonalAloneMakesAMatrixNotHermitian) {
  Sparse a = sparse(tridiagonal(20));
  const auto info = [&] { return TypedSystem(device(), kScalars[2], a).system->info().matrix; };
  EXPECT_TRUE(info().hermitian && info().symmetric);
  a[7][7] += Complex(0, 0.1);
  EXPECT_FALSE(info().hermitian);
  EXPECT_TRUE(info().symmetric);
}

TEST_P(Suitability, WhatNeedsAHermitianMatrixNamesWhatDoesNot) {
  for (const Scalars& scalars : kScalars) {
    for (const Family family : {Family::general, Family::complex_symmetric}) {
      if (family == Family::complex_symmetric && !scalars.complex) continue;
      SCOPED_TRACE(scalars.name);
      const TypedSystem system(device(), scalars, random_matrix({family, 50, scalars.complex}));
      for (const char* method : {"cg", "minres"}) {
        EXPECT_THAT(why_not(*system.system, in_order(method, "jacobi")),
                    AllOf(HasSubstr(scalars.complex ? "Hermitian" : "not symmetric"), HasSubstr("gmres")));
      }
      EXPECT_THAT(why_not(*system.system, in_order("gmres", "icc")), HasSubstr("ilu"));
      const Values x = random_values(50, scalars.complex, 1);
      system.expect_solved(scalars.rounded(times(system.a, x)), x, {});
    }
  }
}

TEST_P(Suitability, ForwardSorIsNotSymmetric) {
  for (const char* method : {"cg", "minres"}) {
    SolveOptions options = in_order(method, "sor");
    options.sor.symmetric = false;
    EXPECT_THAT(why_not(*upload(tridiagonal(10)), options),
                AllOf(HasSubstr("symmetric"), HasSubstr("gmres")));
  }
}

TEST_P(Suitability, IccRefusesADiagonalOfBothSigns) {
  const TypedSystem system(device(), kScalars[0], random_matrix({Family::indefinite, 50}));
  for (const std::string& method : kMethods) {
    EXPECT_THAT(why_not(*system.system, in_order(method, "icc")),
                AllOf(HasSubstr("ilu"), AnyOf(HasSubstr("gmres"), HasSubstr("minres"))));
  }
}

TEST_P(Suitability, MinresOnADiagonalOfBothSignsSolvesOrNamesAnAlternative) {
  const TypedSystem system(device(), kScalars[0], random_matrix({Family::indefinite, 50}));
  const Values x = random_values(50, false, 1);
  for (const SolveOptions& options : every_solver()) {
    if (options.method != "minres") continue;
    SCOPED_TRACE(label(options));
    try {
      system.expect_solved(times(system.a, x), x, options);
    } catch (const Error& error) {
      EXPECT_EQ(error.fault(), Fault::unsuitable);
      EXPECT_THAT(error.what(), AnyOf(HasSubstr("gmres"), HasSubstr("jacobi")));
    }
  }
}

TEST_P(Suitability, ZeroOnTheDiagonalIsNamedOrShifted) {
  Triplets a = from_rows({{0, 1, 1}, {1, 2, 0}, {1, 0, 2}});
  for (const char* zero : {"absent", "stored"}) {
    EXPECT_LT(distance(solve_and_check(a, {2, 3, 3}, {.rtol = 1e-10}).x, ones(3)), 1e-9);
    for (const SolveOptions& options : every_solver()) {
      const std::string& pc = options.preconditioner;
      if (needs_hermitian(options.method) || (pc != "jacobi" && pc != "sor" && pc != "ilu")) continue;
      SCOPED_TRACE(label(options) + ", " + zero);
      try {
        const Solution solution = solve_and_check(a, {2, 3, 3}, options);
        EXPECT_LT(distance(solution.x, ones(3)), 1e-9);
        // Another order can fill the zero before it is a pivot.
        if (options.ordering != Ordering::multicolor) expect_reported_shift(solution.report);
      } catch (const Error& error) {
        EXPECT_EQ(error.fault(), Fault::unsuitable);
        EXPECT_THAT(error.what(), HasSubstr("row 0"));
      }
    }
    a.add(0, 0, 0);
  }
}

TEST_P(Suitability, FailedPivotOfADefiniteMatrixGetsAReportedShift) {
  // Kershaw's matrix: the last pivot of its incomplete factorisation is -5.
  const Triplets a = from_rows({{3, -2, 0, 2}, {-2, 3, -2, 0}, {0, -2, 3, -2}, {2, 0, -2, 3}});
  for (const Scalars& scalars : kScalars) {
    for (const double sign : {1, -1}) {
      const TypedSystem system(device(), scalars, sparse(a.scaled(sign)));
      for (const std::string& method : kMethods) {
        SCOPED_TRACE(method + ", " + scalars.name);
        const SolveOptions options = in_order(method, "icc", Ordering::natural, scalars.rtol());
        expect_reported_shift(
            system.expect_solved(times(sign, {3, -1, -1, 3}), Values(4, 1), options).report);
      }
    }
  }
}

TEST_P(Suitability, PivotThatEliminationMakesZeroGetsAReportedShift) {
  const Triplets a = from_rows({{1, 1, 0}, {1, 1, 1}, {0, 2, 1}});
  const Solution solution = solve_and_check(a, a * ones(3), in_order("gmres", "ilu"));
  EXPECT_LT(distance(solution.x, ones(3)), 1e-9);
  expect_reported_shift(solution.report);
}

TEST_P(Suitability, ChangingAnOptionOfThePreconditionerTakesEffect) {
  const Triplets a = laplacian({30, 30, 1});
  const auto kept = upload(a);
  SolveOptions options = in_order("gmres", "sor");
  Vector before;
  const std::vector<std::function<void()>> changes{
      [] {},
      [&] { options.sor.omega = 1.5; },
      [&] { options.sor.sweeps = 2; },
      [&] { options.sor.symmetric = false; },
      [&] { options.ordering = Ordering::multicolor; },
      [&] { options.restart = 7; },
      [&] { options.norm = Norm::preconditioned; },
      [&] { options.preconditioner = "chebyshev"; },
      [&] { options.chebyshev_degree = 2; },
      [&] { options.preconditioner = "block-jacobi"; },
      [&] { options.block_size = 5; },
  };
  for (std::size_t k = 0; k < changes.size(); ++k) {
    changes[k]();
    const Vector x = solve(*kept, noise(a.n), options).x;
    EXPECT_TRUE(x == solve(*upload(a), noise(a.n), options).x) << k;
    EXPECT_TRUE(x != std::exchange(before, x)) << k;
  }
}

}  // namespace
}  // namespace warmsolve::solvers::test
