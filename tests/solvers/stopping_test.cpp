// When a solve stops, and what it says then.

#include <cmath>
#include <limits>
#include <thread>

#include "tests/solvers/fixture.hpp"

namespace warmsolve::solvers::test {
namespace {

using Stopping = OnEachDevice;
WS_TEST_ON_EACH_DEVICE(Stopping);

Vector harmonic(int n) {
  Vector b(n);
  for (int i = 0; i < n; ++i) b[i] = 1.0 / (i + 1);
  return b;
}

TEST_P(Stopping, ZeroRightHandSideGivesZero) {
  const Triplets a = tridiagonal(10);
  const auto system = upload(a);
  for (const std::string& pc : kPreconditioners) {
    for (const Vector& guess : {Vector{}, ones(10)}) {
      const Solution solution = solve(*system, Vector(10), with(pc), guess);
      EXPECT_EQ(solution.x, Vector(10));
      EXPECT_TRUE(converged(solution.reason));
      EXPECT_EQ(solution.relative_residual, 0);
    }
    Vector b(30);
    Vector expected(30);
    b[0] = b[9] = b[20] = b[29] = 1;
    for (int i = 0; i < 10; ++i) expected[i] = expected[20 + i] = 1;
    const Solution block = solve(*system, b, with(pc));
    EXPECT_LT(distance(block.x, expected), 1e-9);
    EXPECT_EQ(block.report.columns.at(1).residual_norm, 0);
    for (const ColumnReport& column : block.report.columns) EXPECT_TRUE(converged(column.reason));
  }
}

TEST_P(Stopping, ExactGuessIsLeftAlone) {
  const Triplets a = tridiagonal(10);
  for (const std::string& pc : kPreconditioners) {
    const Solution solution = solve(*upload(a), a * ones(10), with(pc), ones(10));
    EXPECT_EQ(solution.iterations, 0);
    EXPECT_EQ(solution.x, ones(10));
    EXPECT_EQ(solution.reason, StopReason::rtol);
  }
}

TEST_P(Stopping, ScaleOfTheRightHandSideChangesNothing) {
  for (const Triplets& a : {tridiagonal(10), laplacian({24, 24, 24})}) {
    const auto system = upload(a);
    for (const std::string& pc : kPreconditioners) {
      const auto iterations = solve(*system, a * ones(a.n), with(pc)).iterations;
      for (const double s : {1e-9, 1e-40, 1e40, 1e-250, 1e250}) {
        const Solution solution = solve(*system, a * ones(a.n, s), with(pc));
        EXPECT_EQ(solution.iterations, iterations) << pc << ' ' << s;
        EXPECT_LT(distance(solution.x, ones(a.n, s)) / s, 1e-7) << pc << ' ' << s;
      }
    }
  }
}

TEST_P(Stopping, OnlyTheTrueResidualConverges) {
  const Triplets a = tridiagonal(300);
  const Solution solution = solve(*upload(a), harmonic(300), with("none", 1e-15));
  EXPECT_EQ(solution.reason, StopReason::stagnation);
  EXPECT_THAT(solution.message, HasSubstr("below what double precision allows"));
  const double reference = relative_residual(a, solution.x, harmonic(300));
  EXPECT_GT(reference, 1e-14);
  EXPECT_LT(reference, 1e-11);
  EXPECT_NEAR(std::log(solution.relative_residual), std::log(reference), 0.5);
}

TEST_P(Stopping, RoundingFloorConvergesOnlyWithoutAGivenTolerance) {
  const Triplets a = tridiagonal(60000);
  const auto system = upload(a);
  const Vector b = ones(a.n, 0.1);
  const Solution by_default = solve(*system, b, with("amg", std::nullopt));
  EXPECT_EQ(by_default.reason, StopReason::precision);
  EXPECT_GT(by_default.relative_residual, 1e-8);
  EXPECT_LT(relative_residual(a, by_default.x, b), 1e-6);
  EXPECT_EQ(solve(*system, b, with("amg", 1e-8)).reason, StopReason::stagnation);
}

TEST_P(Stopping, ToleranceIsRelativeToWhatWasAskedFor) {
  const Triplets a = laplacian({32, 32, 1});
  const Vector b = a * ones(a.n);
  Vector guess = ones(a.n);
  guess[0] += 1e-6;
  for (const std::string& pc : kPreconditioners) {
    SolveOptions options = with(pc, 1e-2);
    EXPECT_EQ(solve(*upload(a), b, options, guess).iterations, 0);
    options.relative_to = RelativeTo::initial;
    const Solution solution = solve(*upload(a), b, options, guess);
    EXPECT_EQ(solution.reason, StopReason::rtol);
    EXPECT_LT(distance(a * solution.x, b), 4.25e-8);
  }
}

TEST_P(Stopping, AbsoluteToleranceIsNamed) {
  const Triplets a = laplacian({32, 32, 1});
  SolveOptions options = with("none");
  options.atol = 1e-3;
  const Solution solution = solve(*upload(a), noise(a.n), options);
  EXPECT_EQ(solution.reason, StopReason::atol);
  EXPECT_THAT(distance(a * solution.x, noise(a.n)), AllOf(::testing::Le(1e-3), ::testing::Gt(1e-4)));
}

TEST_P(Stopping, IterationLimitIsExactAndKeepsTheIterate) {
  const Triplets a = tridiagonal(100);
  const auto system = upload(a);
  for (const int limit : {1, 3, 17, 40}) {
    SolveOptions options = with("none");
    options.max_iterations = limit;
    const Solution solution = solve(*system, unit(100, 0), options);
    EXPECT_EQ(solution.reason, StopReason::max_iterations);
    EXPECT_EQ(solution.iterations, limit);
    // CG's k-th iterate solves the leading k x k system.
    EXPECT_NEAR(solution.x[0], limit / (limit + 1.0), 1e-13);
    EXPECT_NEAR(solution.relative_residual, 1 / (limit + 1.0), 1e-13);
  }
}

TEST_P(Stopping, SingularSystemEndsWithAFiniteAnswer) {
  const Triplets a{3, {0, 1}, {0, 1}, {1, 1}};
  for (const NullspaceChoice nullspace : {NullspaceChoice::automatic, NullspaceChoice::none}) {
    SolveOptions options;
    options.nullspace = nullspace;
    const Solution solution = solve(*upload(a), ones(3), options);
    EXPECT_FALSE(converged(solution.reason));
    EXPECT_THAT(solution.message, HasSubstr("singular"));
    EXPECT_NEAR(relative_residual(a, solution.x, ones(3)), std::sqrt(1.0 / 3), 1e-12);
  }
}

TEST_P(Stopping, IndefiniteMatrixIsNamed) {
  Triplets a = laplacian({50, 50, 1});
  for (int i = 0; i < a.n; ++i) a.add(i, i, -1);
  for (const std::string& pc : kPreconditioners) {
    const Solution solution = solve(*upload(a), noise(a.n), with(pc));
    EXPECT_EQ(solution.reason, StopReason::indefinite) << pc;
    EXPECT_LE(relative_residual(a, solution.x, noise(a.n)), 1);
  }
}

TEST_P(Stopping, VectorsThatAreNotFiniteAreRefusedWithTheirPlace) {
  const auto system = upload(tridiagonal(10));
  for (const double value : {std::nan(""), -std::numeric_limits<double>::infinity()}) {
    Vector bad = ones(20);
    bad[17] = value;
    EXPECT_THAT(refusal(Fault::invalid_input, [&] { solve(*system, bad, with("none")); }),
                AllOf(HasSubstr("right-hand side"), HasSubstr("row 7, column 1")));
    EXPECT_THAT(refusal(Fault::invalid_input, [&] { solve(*system, ones(20), with("none"), bad); }),
                AllOf(HasSubstr("guess"), HasSubstr("row 7, column 1")));
  }
  EXPECT_EQ(solve(*system, ones(10), with("none")).reason, StopReason::rtol);
}

TEST_P(Stopping, CancellingEndsALongSolveAndSparesTheSystem) {
  const Triplets a = tridiagonal(1000000);
  const auto system = upload(a);
  SolveOptions options = with("none");
  options.max_iterations = std::numeric_limits<std::int64_t>::max();
  system->prepare(options);
  const Vector b = noise(a.n);
  std::stop_source source;
  const std::jthread canceller([&] {
    std::this_thread::sleep_for(std::chrono::milliseconds(200));
    source.request_stop();
  });
  const Solution solution = solve(*system, b, options, {}, source.get_token());
  EXPECT_EQ(solution.reason, StopReason::cancelled);
  EXPECT_TRUE(std::isnan(solution.x[0])) << "x is left as it was";
  options.rtol = 0.1;
  EXPECT_EQ(solve(*system, unit(a.n, 0), options).reason, StopReason::rtol);
}

}  // namespace
}  // namespace warmsolve::solvers::test
