// What holds for every method, whichever preconditioner it has.

#include <cmath>
#include <numeric>

#include "tests/solvers/choices.hpp"
#include "tests/solvers/typed.hpp"

namespace warmsolve::solvers::test {
namespace {

using EveryMethod = OnEachDevice;
WS_TEST_ON_EACH_DEVICE(EveryMethod);

/// Its diagonal varies, so that Jacobi changes the norm.
Triplets uneven_diffusion(int side, bool neumann = false) {
  return diffusion(
      {side, side, 1}, [](Point p, int) { return 1.1 + std::sin(0.7 * p[0] + 0.2 * p[1]); }, neumann);
}

std::vector<SolveOptions> every_solver_and_norm() {
  std::vector<SolveOptions> all;
  for (const SolveOptions& solver : every_solver()) {
    for (const SolveOptions& options : under_each_norm(solver)) all.push_back(options);
  }
  return all;
}

TEST_P(EveryMethod, ZeroRightHandSideGivesZero) {
  const auto system = upload(tridiagonal(10));
  Vector b(30);
  Vector expected(30);
  b[0] = b[9] = b[20] = b[29] = 1;
  for (int i = 0; i < 10; ++i) expected[i] = expected[20 + i] = 1;
  for (const SolveOptions& options : every_solver_and_norm()) {
    SCOPED_TRACE(label(options));
    for (const Vector& guess : {Vector{}, ones(10)}) {
      const Solution solution = solve(*system, Vector(10), options, guess);
      EXPECT_EQ(solution.x, Vector(10));
      EXPECT_TRUE(converged(solution.reason));
      EXPECT_EQ(solution.relative_residual, 0);
    }
    const Solution block = solve(*system, b, options);
    EXPECT_LT(distance(block.x, expected), 2e-9);
    EXPECT_EQ(block.report.columns.at(1).residual_norm, 0);
    for (const ColumnReport& column : block.report.columns) EXPECT_TRUE(converged(column.reason));
  }
}

TEST_P(EveryMethod, ExactGuessIsLeftAlone) {
  const Triplets a = tridiagonal(10);
  const auto system = upload(a);
  for (const SolveOptions& options : every_solver_and_norm()) {
    SCOPED_TRACE(label(options));
    const Solution solution = solve(*system, a * ones(10), options, ones(10));
    EXPECT_EQ(solution.iterations, 0);
    EXPECT_EQ(solution.x, ones(10));
    EXPECT_EQ(solution.reason, StopReason::rtol);
  }
}

TEST_P(EveryMethod, ScaleOfTheRightHandSideChangesNothing) {
  const Triplets a = tridiagonal(10);
  const auto system = upload(a);
  for (const SolveOptions& options : every_solver_and_norm()) {
    const auto iterations = solve(*system, a * ones(10), options).iterations;
    for (const double s : {1e-9, 1e-40, 1e40, 1e-250, 1e250}) {
      const Solution solution = solve(*system, a * ones(10, s), options);
      EXPECT_EQ(solution.iterations, iterations) << label(options) << ' ' << s;
      EXPECT_LT(distance(solution.x, ones(10, s)) / s, 2e-9) << label(options) << ' ' << s;
    }
  }
}

TEST_P(EveryMethod, ScaleOfTheMatrixChangesNothing) {
  for (const Scalars& scalars : kScalars) {
    const double extreme = scalars.single ? 1e25 : 1e200;
    const Values x = random_values(90, scalars.complex, 1);
    std::map<std::string, std::int64_t> unscaled;
    for (const double scale : {1.0, extreme, 1 / extreme}) {
      const TypedSystem system(device(), scalars,
                               random_matrix({Family::positive, 90, scalars.complex, 1, scale}));
      const Values b = scalars.rounded(times(system.a, x));
      for (SolveOptions options : every_solver_and_norm()) {
        SCOPED_TRACE(::testing::Message() << label(options) << ", " << scalars.name << ", " << scale);
        options.rtol = scalars.rtol();
        const auto iterations = system.expect_solved(b, x, options).iterations;
        const auto expected = unscaled.try_emplace(label(options), iterations).first->second;
        EXPECT_LE(std::abs(iterations - expected), 1 + expected / 10);
      }
    }
  }
}

TEST_P(EveryMethod, IterationLimitIsExactAndTheHistoryIsThatOfTheIterates) {
  const Triplets a = uneven_diffusion(40);
  const Sparse rows = sparse(a);
  const Vector b = noise(a.n);
  const auto system = upload(a);
  for (const std::string& method : kMethods) {
    for (SolveOptions options : under_each_norm(in_order(method, "jacobi"))) {
      options.keep_history = true;
      options.restart = 8;
      const Vector history = solve(*system, b, options).history;
      for (const int limit : {0, 1, 2, 7, 8, 9, 16, 37}) {
        SCOPED_TRACE(label(options) + ", limit " + std::to_string(limit));
        options.max_iterations = limit;
        const Solution solution = solve(*system, b, options);
        EXPECT_EQ(solution.reason, StopReason::max_iterations);
        EXPECT_EQ(solution.iterations, limit);
        EXPECT_EQ(solution.history.size(), limit + 1);
        EXPECT_NEAR(solution.relative_residual, relative_residual(a, solution.x, b), 1e-12);
        Vector r = a * solution.x;
        for (int i = 0; i < a.n; ++i)
          r[i] = (b[i] - r[i]) / (options.norm == Norm::preconditioned ? rows[i].at(i).real() : 1);
        EXPECT_NEAR(history.at(limit) / norm(r), 1, 1e-8);
      }
    }
  }
}

TEST_P(EveryMethod, MonitorSeesEveryIterationOfEveryColumn) {
  const Triplets a = uneven_diffusion(70);
  const auto system = upload(a);
  for (const std::string& method : kMethods) {
    for (SolveOptions options : under_each_norm(in_order(method, "jacobi", Ordering::automatic, 1e-7))) {
      SCOPED_TRACE(label(options));
      options.keep_history = true;
      const SolveReport kept = solve(*system, noise(2 * a.n), options).report;
      std::array<Vector, 2> seen;
      options.keep_history = false;
      options.monitor = [&](std::int64_t column, std::int64_t first, std::span<const double> norms) {
        Vector& list = seen.at(column);
        EXPECT_EQ(first, list.size());
        list.insert(list.end(), norms.begin(), norms.end());
      };
      EXPECT_THAT(solve(*system, noise(2 * a.n), options).history, ::testing::IsEmpty());
      for (const int column : {0, 1}) {
        const Vector& history = kept.columns[column].history;
        ASSERT_EQ(history.size(), kept.columns[column].iterations + 1);
        EXPECT_EQ(seen[column], history);
        EXPECT_LE(history.back(), 1e-7 * history.front());
        EXPECT_GT(history.end()[-2], 1e-7 * history.front()) << "it could have stopped sooner";
      }
    }
  }
}

TEST_P(EveryMethod, GuessIsAStartingPoint) {
  const Triplets a = uneven_diffusion(20);
  const Vector x = noise(a.n);
  Vector guess = noise(a.n, 2);
  for (int i = 0; i < a.n; ++i) guess[i] = x[i] + 1e-6 * guess[i];
  const auto system = upload(a);
  for (SolveOptions options : every_solver_and_norm()) {
    SCOPED_TRACE(label(options));
    options.rtol = 1e-4;
    EXPECT_EQ(solve(*system, a * x, options, guess).iterations, 0);
    options.relative_to = RelativeTo::initial;
    const Solution solution = solve(*system, a * x, options, guess);
    EXPECT_EQ(solution.reason, StopReason::rtol);
    EXPECT_LT(distance(solution.x, x), 0.02 * distance(guess, x));
  }
}

TEST_P(EveryMethod, NeumannProblemGetsTheSolutionOfZeroMean) {
  // An incomplete factorisation of the tridiagonal matrix is complete, and so its last pivot is zero.
  for (const Triplets& a : {tridiagonal(24, true), uneven_diffusion(20, true)}) {
    Vector x = noise(a.n);
    const double mean = std::accumulate(x.begin(), x.end(), 0.0) / a.n;
    for (double& value : x) value -= mean;
    const auto system = upload(a);
    for (const SolveOptions& options : every_solver_and_norm()) {
      SCOPED_TRACE(label(options) + ", n " + std::to_string(a.n));
      const Solution solution = solve(*system, a * x, options);
      EXPECT_EQ(solution.reason, StopReason::rtol) << solution.message;
      EXPECT_LT(distance(solution.x, x), 1e-6 * norm(x));
      EXPECT_EQ(solve(*system, unit(a.n, 0), options).reason, StopReason::inconsistent);
    }
  }
}

TEST_P(EveryMethod, SingularSystemEndsWithAFiniteAnswer) {
  const Triplets a{3, {0, 1}, {0, 1}, {1, 1}};
  for (const std::string& method : kMethods) {
    for (const NullspaceChoice nullspace : {NullspaceChoice::automatic, NullspaceChoice::none}) {
      SCOPED_TRACE(method);
      const Solution solution = solve(*upload(a), ones(3), {.method = method, .nullspace = nullspace});
      EXPECT_FALSE(converged(solution.reason));
      EXPECT_THAT(solution.message, HasSubstr("singular"));
      EXPECT_TRUE(std::isfinite(norm(solution.x)));
      EXPECT_NEAR(relative_residual(a, solution.x, ones(3)), std::sqrt(1.0 / 3), 1e-12);
    }
  }
}

TEST_P(EveryMethod, UnreachableToleranceEndsAtTheRoundingFloor) {
  for (const Scalars& scalars : kScalars) {
    const TypedSystem system(device(), scalars, random_matrix({Family::positive, 200, scalars.complex}));
    const Values b = scalars.rounded(random_values(200, scalars.complex, 1));
    for (const std::string& method : kMethods) {
      for (const SolveOptions& options :
           under_each_norm(in_order(method, "jacobi", Ordering::automatic, 0))) {
        SCOPED_TRACE(label(options) + ", " + scalars.name);
        const TypedSolution solution = system.solve(b, options);
        EXPECT_EQ(solution.reason, StopReason::stagnation) << solution.message;
        EXPECT_LT(solution.iterations, 1000);
        EXPECT_LT(length(minus(b, times(system.a, solution.x))),
                  4 * scalars.epsilon() * size_of_terms(system.a, solution.x));
      }
    }
  }
}

TEST_P(EveryMethod, SameInputGivesTheSameBytes) {
  const Triplets a = uneven_diffusion(70).renumbered(1);
  const auto stepping = open_device({GetParam(), std::nullopt, true});
  const auto system = upload(a);
  const auto stepped = stepping->create_system(input_of(a));
  for (SolveOptions options : every_solver()) {
    SCOPED_TRACE(label(options));
    options.max_iterations = 12;
    options.restart = 5;
    const Vector first = solve(*system, noise(a.n), options).x;
    solve(*system, noise(a.n, 2), options);
    EXPECT_TRUE(solve(*system, noise(a.n), options).x == first) << "warm";
    EXPECT_TRUE(solve(*stepped, noise(a.n), options).x == first) << "another system, stepped from the host";
  }
}

TEST_P(EveryMethod, NegativeDefiniteMatrixTakesTheSameIterations) {
  const Triplets a = laplacian({128, 128, 1});
  const Triplets negative = a.scaled(-1);
  for (const SolveOptions& options : every_solver()) {
    if (options.method != "cg") continue;
    SCOPED_TRACE(label(options));
    const Solution solution = solve_and_check(negative, negative * ones(a.n), options);
    EXPECT_EQ(solution.iterations, solve_and_check(a, a * ones(a.n), options).iterations);
    EXPECT_LT(distance(solution.x, ones(a.n)), 1e-6);
  }
}

}  // namespace
}  // namespace warmsolve::solvers::test
