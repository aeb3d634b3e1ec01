#include <cmath>
#include <random>

#include "tests/solvers/fixture.hpp"

namespace warmsolve::solvers::test {
namespace {

using Cg = OnEachDevice;
WS_TEST_ON_EACH_DEVICE(Cg);

TEST_P(Cg, TakesTheIterationsThatPetscDoes) {
  const Triplets a = laplacian({200, 200, 1});
  for (const char* pc : {"none", "jacobi"})
    EXPECT_EQ(solve_and_check(a, a * ones(a.n), with(pc, 1e-8)).iterations, 357);
}

TEST_P(Cg, SolvesRandomDefiniteSystems) {
  for (unsigned seed = 1; seed <= 24; ++seed) {
    std::mt19937 engine(seed);
    const auto spread = [&](double decades) {
      return std::pow(10, std::uniform_real_distribution(-decades, decades)(engine));
    };
    Triplets a{static_cast<int>(1 + engine() % (seed % 2 == 0 ? 60 : 5000))};
    for (int i = 0; i < a.n; ++i) {
      a.add(i, i, 0.05 * spread(1));
      for (unsigned links = engine() % 4; links > 0; --links)
        a.link(i, static_cast<int>(engine() % a.n), spread(1));
    }
    a = a.scaled(spread(100) * (seed % 3 == 0 ? -1 : 1));
    const Vector x = noise(a.n, seed);
    for (const std::string& pc : kPreconditioners) {
      SCOPED_TRACE(pc + " with seed " + std::to_string(seed));
      EXPECT_LT(distance(solve_and_check(a, a * x, with(pc)).x, x), 1e-6 * norm(x));
    }
  }
}

TEST_P(Cg, NegativeDefiniteMatrixTakesTheSameIterations) {
  const Triplets a = laplacian({128, 128, 1});
  const Triplets negative = a.scaled(-1);
  for (const std::string& pc : kPreconditioners) {
    const Solution solution = solve_and_check(negative, negative * ones(a.n), with(pc));
    EXPECT_EQ(solution.iterations, solve_and_check(a, a * ones(a.n), with(pc)).iterations);
    EXPECT_LT(distance(solution.x, ones(a.n)), 1e-6);
  }
}

TEST_P(Cg, IdentityRowsLeftInTheMatrixAreEliminated) {
  constexpr int kSide = 70;
  const auto on_wall = [](int i) { return i % kSide == 0 || i / kSide == 0; };
  const Triplets free = laplacian({kSide, kSide, 1}, true).scaled(-1e4);
  Triplets a{free.n};
  for (std::size_t e = 0; e < free.values.size(); ++e)
    a.add(free.rows[e], free.columns[e], on_wall(free.rows[e]) ? 0 : free.values[e]);
  for (int i = 0; i < a.n; ++i) a.add(i, i, on_wall(i) ? 1 : 0);
  const Vector x = noise(a.n);
  for (const std::string& pc : kPreconditioners) {
    const Solution solution = solve_and_check(a, a * x, with(pc));
    EXPECT_LT(distance(solution.x, x), 1e-5);
    EXPECT_EQ(solution.x[kSide], x[kSide]);
    EXPECT_LT(solution.iterations, pc == "amg" ? 25 : 500);
  }
}

TEST_P(Cg, BoundaryValuesThatDominateTheRightHandSideDoNotEndTheSolve) {
  constexpr int kSide = 60;
  const Triplets free = laplacian({kSide, kSide, 1}, true).scaled(1e-9);
  Triplets identity_rows = identity(kSide);
  identity_rows.n = free.n;
  for (std::size_t e = 0; e < free.values.size(); ++e) {
    if (free.rows[e] >= kSide) identity_rows.add(free.rows[e], free.columns[e], free.values[e]);
  }
  std::vector matrices{identity_rows};
  for (const double penalty : {1e-1, 1e30}) {
    matrices.push_back(free);
    for (int i = 0; i < kSide; ++i) matrices.back().add(i, i, penalty);
  }
  Vector x = noise(free.n);
  for (double& value : x) value += 2;
  for (const Triplets& a : matrices) {
    for (const Vector& guess : {Vector{}, ones(a.n)}) {
      for (const char* pc : {"jacobi", "amg"}) {
        const Solution solution = solve(*upload(a), a * x, with(pc, std::nullopt), guess);
        EXPECT_EQ(solution.reason, StopReason::rtol) << pc;
        EXPECT_LT(distance(solution.x, x), 1e-6 * norm(x)) << pc;
      }
    }
  }
}

TEST_P(Cg, HistoryHasEachIterationsResidual) {
  SolveOptions options = with("none");
  options.keep_history = true;
  const Solution solution = solve(*upload(tridiagonal(5000)), unit(5000, 0), options);
  ASSERT_EQ(solution.history.size(), 5001);
  for (int k = 0; k < 5000; ++k) ASSERT_NEAR(solution.history[k] * (k + 1), 1, 1e-6) << k;
}

TEST_P(Cg, SteppingFromTheHostGivesTheSameBytes) {
  const Triplets a = laplacian({60, 60, 1});
  const auto stepping = open_device({GetParam(), std::nullopt, true});
  for (const std::string& pc : kPreconditioners) {
    EXPECT_EQ(solve(*stepping->create_system(input_of(a)), noise(a.n), with(pc)).x,
              solve_and_check(a, noise(a.n), with(pc)).x);
  }
}

TEST_P(Cg, UnsuitableRequestsSayWhy) {
  const auto refuse = [](const SystemInput& input, const std::string& pc) {
    return refusal(Fault::unsuitable, [&] { device().create_system(input)->prepare(with(pc)); });
  };
  Triplets lower = identity(100).scaled(2);
  for (int i = 1; i < 100; ++i) lower.add(i, i - 1, -1);
  EXPECT_THAT(refuse(input_of(lower), "none"), HasSubstr("not symmetric (A(2, 1) is -1 but A(1, 2) is 0"));

  const Triplets saddle{3, {0, 1, 2, 0, 2, 1}, {0, 2, 1, 1, 2, 0}, {2, 1, 1, 1, 2, 1}};
  EXPECT_THAT(refuse(input_of(saddle), "jacobi"), HasSubstr("zero in row 1"));
  EXPECT_THAT(refuse(input_of(saddle), "amg"), HasSubstr("zero in row 1"));

  const Triplets pair = identity(2);
  SystemInput tall = input_of(pair);
  tall.shape.rows = 3;
  EXPECT_THAT(refuse(tall, "none"), HasSubstr("3 x 2"));
  EXPECT_THAT(refusal(Fault::invalid_input, [&] { upload(pair)->prepare(with("jacobbi")); }),
              HasSubstr("'jacobbi'"));
}

TEST_P(Cg, TheRecurrenceFollowsTheTrueResidualThoughItsVectorsAreRounded) {
  const Triplets unit_sized = laplacian({70, 70, 1});
  for (const double scale : {1.0, 1e-60, 1e60}) {
    const Triplets a = unit_sized.scaled(scale);
    const Vector b = noise(a.n);
    const auto system = upload(a);
    for (const char* preconditioner : {"amg", "chebyshev"}) {
      for (const double rtol : {1e-3, 1e-6, 1e-9, 1e-12}) {
        SCOPED_TRACE(testing::Message() << scale << ' ' << preconditioner << ' ' << rtol);
        SolveOptions options = with(preconditioner, rtol);
        options.method = "cg";
        options.keep_history = true;
        const Solution solution = solve(*system, b, options);
        const double target = rtol * norm(b);
        EXPECT_EQ(solution.reason, StopReason::rtol);
        EXPECT_GT(solution.history.at(solution.history.size() - 2), target) << "it took a second round";
        EXPECT_NEAR(solution.history.back(), distance(a * solution.x, b), 0.05 * target);
      }
    }
  }
}

}  // namespace
}  // namespace warmsolve::solvers::test
