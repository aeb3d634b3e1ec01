// What is particular to GMRES, BiCGStab and MINRES.

#include <algorithm>
#include <cmath>

#include "tests/solvers/choices.hpp"
#include "tests/solvers/typed.hpp"

namespace warmsolve::solvers::test {
namespace {

using Gmres = OnEachDevice;
using Bicgstab = OnEachDevice;
using Minres = OnEachDevice;
WS_TEST_ON_EACH_DEVICE(Gmres);
WS_TEST_ON_EACH_DEVICE(Bicgstab);
WS_TEST_ON_EACH_DEVICE(Minres);

SolveOptions plain(const std::string& method, int restart = 30, std::int64_t limit = 10000) {
  return {
      .method = method, .preconditioner = "none", .rtol = 1e-10, .max_iterations = limit, .restart = restart};
}

/// Its diagonal is positive, and a few dozen of its eigenvalues are negative.
Triplets helmholtz() {
  Triplets a = laplacian({30, 30, 1});
  for (int i = 0; i < a.n; ++i) a.add(i, i, -0.5);
  return a;
}

TEST_P(Gmres, LimitInsideASecondCycleIsKept) {
  for (const char* method : {"gmres", "fgmres"}) {
    const Solution solution = solve(*upload(tridiagonal(100)), unit(100, 0), plain(method, 2, 3));
    EXPECT_EQ(solution.reason, StopReason::max_iterations);
    EXPECT_EQ(solution.iterations, 3);
  }
}

TEST_P(Gmres, CyclicShiftNeedsTheWholeBasis) {
  Triplets shift{30};
  for (int j = 0; j < 30; ++j) shift.add((j + 1) % 30, j, 1);
  const auto system = upload(shift);
  for (const char* method : {"gmres", "fgmres"}) {
    const Solution stuck = solve(*system, unit(30, 0), plain(method, 10));
    EXPECT_FALSE(converged(stuck.reason));
    EXPECT_DOUBLE_EQ(stuck.relative_residual, 1);
    EXPECT_DOUBLE_EQ(relative_residual(shift, stuck.x, unit(30, 0)), 1);
    const Solution solved = solve(*system, unit(30, 0), plain(method, 30));
    EXPECT_EQ(solved.reason, StopReason::rtol);
    EXPECT_EQ(solved.iterations, 30);
    EXPECT_LT(distance(solved.x, unit(30, 29)), 1e-14);
  }
}

TEST_P(Gmres, BasisStaysOrthogonal) {
  // In exact arithmetic n iterations solve anything. One pass of classical Gram-Schmidt loses that here.
  constexpr int kRows = 150;
  for (const Scalars& scalars : kScalars) {
    const double decades = scalars.single ? 3 : 8;
    Sparse a(kRows);
    for (int i = 0; i < kRows; ++i) {
      const double size = std::pow(10, -decades * i / kRows);
      a[i][i] = std::polar(size, scalars.complex ? 0.01 * i : 0);
      a[i][(i + 1) % kRows] = size / 3;
    }
    const TypedSystem system(device(), scalars, a);
    const Values b = scalars.rounded(times(system.a, random_values(kRows, scalars.complex, 1)));
    for (const char* method : {"gmres", "fgmres"}) {
      SolveOptions options = plain(method, kRows, kRows);
      const double rtol = *(options.rtol = scalars.single ? 5e-6 : 1e-13);
      const TypedSolution solution = system.solve(b, options);
      EXPECT_EQ(solution.reason, StopReason::rtol) << method << ' ' << scalars.name;
      EXPECT_LT(length(minus(b, times(system.a, solution.x))), 1.1 * rtol * length(b));
    }
  }
}

TEST_P(Gmres, AnyRestartLengthFollowsTheUnrestartedMethodThroughItsFirstCycle) {
  // GMRES and MINRES minimise the same norm, by unrelated recurrences.
  const Triplets a = tridiagonal(3001);
  const auto system = upload(a);
  for (const int restart : {1, 2, 7, 31, 33, 64, 257, kLongestRestart}) {
    const Vector expected = solve(*system, unit(a.n, 0), plain("minres", 1, restart)).x;
    const Vector x = solve(*system, unit(a.n, 0), plain("gmres", restart, restart)).x;
    EXPECT_LT(distance(x, expected), 1e-7 * norm(expected)) << restart;
  }
}

TEST_P(Gmres, FlexibleFormHasNoPreconditionedNorm) {
  SolveOptions options = in_order("fgmres", "jacobi");
  options.norm = Norm::preconditioned;
  EXPECT_THAT([&] { upload(tridiagonal(10))->prepare(options); },
              ::testing::ThrowsMessage<Error>(AllOf(HasSubstr("fgmres"), HasSubstr("preconditioned"))));
}

TEST_P(Bicgstab, ConvergenceAtHalfAStepIsNoBreakdown) {
  EXPECT_EQ(solve_and_check(identity(10).scaled(2), ones(10), plain("bicgstab")).x, ones(10, 0.5));
  // The rows of 2I are solved before any iteration. Here b is an eigenvector, and they are not.
  const Triplets a{2, {0, 0, 1, 1}, {0, 1, 0, 1}, {3, -1, 1, 1}};
  const Solution solution = solve_and_check(a, ones(2), plain("bicgstab"));
  EXPECT_EQ(solution.iterations, 1);
  EXPECT_LT(distance(solution.x, ones(2, 0.5)), 1e-15);
}

TEST_P(Bicgstab, RotationIsSolvedOrNamedABreakdown) {
  const Triplets rotation{2, {0, 1}, {1, 0}, {1, -1}};
  const Solution solution = solve(*upload(rotation), {1, 0}, plain("bicgstab"));
  if (converged(solution.reason)) {
    EXPECT_LT(distance(solution.x, {0, 1}), 1e-10);
  } else {
    EXPECT_EQ(solution.reason, StopReason::breakdown);
    EXPECT_THAT(solution.message, HasSubstr("gmres"));
    EXPECT_LE(relative_residual(rotation, solution.x, {1, 0}), 1);
  }
}

TEST_P(Minres, SolvesWhatCgCallsIndefinite) {
  const Triplets a = helmholtz();
  for (const SolveOptions& options : every_solver(1e-8)) {
    SCOPED_TRACE(label(options));
    if (options.method == "minres") solve_and_check(a, noise(a.n), options);
    if (options.method != "cg") continue;
    const Solution solution = solve(*upload(a), noise(a.n), options);
    EXPECT_EQ(solution.reason, StopReason::indefinite);
    EXPECT_THAT(solution.message, HasSubstr("minres"));
    EXPECT_LE(relative_residual(a, solution.x, noise(a.n)), 1);
  }
}

TEST_P(Minres, ResidualNeverRises) {
  const Triplets a = helmholtz();
  SolveOptions options = plain("minres");
  options.keep_history = true;
  const Vector history = solve_and_check(a, noise(a.n), options).history;
  for (std::size_t k = 1; k < history.size(); ++k) ASSERT_LE(history[k], history[k - 1] * (1 + 1e-6)) << k;
}

TEST_P(Minres, SolvesASaddlePointSystem) {
  Triplets a = laplacian({12, 12, 1});
  for (int k = 0; k < 30; ++k, ++a.n) {
    for (const auto& [j, value] : {std::pair{4 * k, 1.0}, {4 * k + 1, -1.0}}) {
      a.add(a.n, j, value);
      a.add(j, a.n, value);
    }
  }
  const Vector x = noise(a.n);
  for (const char* pc : {"auto", "none"})
    EXPECT_LT(distance(solve_and_check(a, a * x, in_order("minres", pc)).x, x), 1e-7) << pc;
}

}  // namespace
}  // namespace warmsolve::solvers::test
