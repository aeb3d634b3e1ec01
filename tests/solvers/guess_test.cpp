// Starting points from a session's earlier solutions.

#include <numbers>

#include "tests/solvers/changes.hpp"

namespace warmsolve::solvers::test {
namespace {

using Guesses = OnEachDevice;
WS_TEST_ON_EACH_DEVICE(Guesses);

SolveOptions from(Guess guess, SolveOptions options = with("amg")) {
  options.guess = guess;
  return options;
}

/// Takes no iteration, and so returns the starting point.
SolveOptions only(Guess guess) {
  return {.method = "gmres", .preconditioner = "none", .rtol = 0, .max_iterations = 0, .guess = guess};
}

Vector circling_source(int side, int step) {
  const double t = 2 * std::numbers::pi * step / 500;
  Vector b;
  for (int j = 1; j <= side; ++j) {
    for (int i = 1; i <= side; ++i) {
      const double r = std::hypot(i / (side + 1.0) - 0.5 - 0.25 * std::cos(t),
                                  j / (side + 1.0) - 0.5 - 0.25 * std::sin(t));
      b.push_back(std::exp(-r * r / 0.01));
    }
  }
  return b;
}

TEST_P(Guesses, HistoryTakesAThirdOfTheIterationsForACirclingSource) {
  const Triplets a = laplacian({200, 200, 1});
  const auto count = [&](Guess guess) {
    const auto system = upload(a);
    std::int64_t iterations = 0;
    for (int step = 0; step < 100; ++step)
      iterations +=
          expect_solved(*system, a, circling_source(200, step), from(guess, with("amg", 1e-8))).iterations;
    return iterations;
  };
  EXPECT_LE(3 * count(Guess::history), count(Guess::previous));
}

TEST_P(Guesses, NewSessionStartsFromZero) {
  const Triplets a = laplacian({30, 30, 1});
  const Vector b = noise(12 * a.n);
  const Vector first(b.begin(), b.begin() + a.n);
  EXPECT_EQ(solve(*upload(a), b, only(Guess::previous)).x, Vector(b.size()));
  EXPECT_EQ(solve(*upload(a), b, from(Guess::previous)).x, solve(*upload(a), b, with("amg")).x);
  EXPECT_EQ(solve(*upload(a), first, from(Guess::history)).x, solve(*upload(a), first, with("amg")).x);
}

TEST_P(Guesses, PreviousIsTheSameColumnOrElseTheLast) {
  const Triplets a = laplacian({10, 10, 1});
  const auto system = upload(a);
  Vector expected = solve(*system, noise(10 * a.n), with("amg")).x;
  const Vector last(expected.end() - a.n, expected.end());
  for (int more = 0; more < 2; ++more) expected.insert(expected.end(), last.begin(), last.end());
  EXPECT_EQ(solve(*system, ones(12 * a.n), only(Guess::previous)).x, expected);

  const Vector single = solve(*system, ones(a.n), with("amg")).x;
  update(*system, a.scaled(2));
  expected = single;
  expected.insert(expected.end(), single.begin(), single.end());
  EXPECT_EQ(solve(*system, ones(2 * a.n), only(Guess::previous)).x, expected);
  EXPECT_EQ(solve(*system, ones(a.n), only(Guess::previous), noise(a.n)).x, noise(a.n));
}

TEST_P(Guesses, HistoryLeavesTheLeastResidualInTheSpanForEveryType) {
  constexpr int kRows = 300;
  unsigned seed = 0;
  for (const Scalars& scalars : kScalars) {
    for (const Family family : {Family::positive, Family::indefinite, Family::general}) {
      SCOPED_TRACE(++seed);
      const Sparse first = random_matrix({family, kRows, scalars.complex, seed, seed % 2 == 0 ? 1e-12 : 1e9});
      TypedSystem typed(device(), scalars, first);
      std::vector<Values> solutions;
      for (int k = 0; k < 20; ++k) {
        solutions.push_back(scalars.rounded(
            times(std::pow(10, k % 7 - 3), random_values(kRows, scalars.complex, 100 * seed + k))));
        (void)typed.solve(times(typed.a, solutions.back()), only(Guess::history), solutions.back());
      }
      if (seed % 3 != 1) typed.update(loosened(first, seed));

      // The normal equations on the last 16.
      std::vector<Values> images;
      for (int k = 4; k < 20; ++k)
        images.push_back(times(1 / length(times(typed.a, solutions[k])), times(typed.a, solutions[k])));
      const Values b = scalars.rounded(random_values(kRows, scalars.complex, seed));
      Dense gram;
      Values along;
      for (const Values& image : images) {
        along.push_back(dot(image, b));
        Values& row = gram.emplace_back();
        for (const Values& other : images) row.push_back(dot(image, other));
      }
      const Values shares = solve_dense(gram, along);
      Values least = b;
      for (int k = 0; k < 16; ++k) least = minus(least, times(shares[k], images[k]));
      const Values left = minus(b, times(typed.a, typed.solve(b, only(Guess::history)).x));
      EXPECT_LT(length(minus(left, least)), 100 * scalars.epsilon() * length(b));
    }
  }
}

TEST_P(Guesses, HistoryStartsFromTheSolveBeforeIt) {
  const Triplets a = laplacian({30, 30, 1});
  const auto system = upload(a);
  const Vector b = noise(2 * a.n);
  solve(*system, b, with("amg", 1e-12));
  Vector mixed(a.n);
  for (int i = 0; i < a.n; ++i) mixed[i] = 3 * b[i] - b[a.n + i];
  EXPECT_EQ(expect_solved(*system, a, mixed, from(Guess::history)).iterations, 0);
}

TEST_P(Guesses, DependentZeroAndHugeSolutionsDoNoHarm) {
  for (const bool neumann : {false, true}) {
    const Triplets a = laplacian({20, 20, 1}, neumann);
    const auto system = upload(a);
    const auto source = [&](int seed, double scale) { return a.scaled(scale) * noise(a.n, seed); };
    solve(*system, source(1, 1), from(Guess::history, with("amg", 1e-13)));
    for (int round = 0; round < 10; ++round) {
      for (const double scale : {1.0, 0.0, 1e250, -1e-250}) {
        const Solution solution = solve(*system, source(2 + round % 2, scale), from(Guess::history));
        EXPECT_EQ(solution.reason, StopReason::rtol);
        EXPECT_TRUE(solution.iterations == 0 || round < 2) << round << ' ' << scale;
      }
    }
    EXPECT_EQ(expect_solved(*system, a, source(1, 5), from(Guess::history, with("amg", 1e-8))).iterations, 0);
    EXPECT_LE(solve(*system, source(9, 1), only(Guess::history)).relative_residual, 1);
  }
}

TEST_P(Guesses, PenaltyRowsDoNotHideTheRest) {
  Triplets a = laplacian({20, 20, 1});
  a.add(0, 0, 1e30);
  const auto source = [&](double first, double second) {
    Vector b = noise(a.n, 1);
    const Vector other = noise(a.n, 2);
    for (int i = 0; i < a.n; ++i) b[i] = first * b[i] + second * other[i];
    b[0] = 1e30;
    return b;
  };
  const auto system = upload(a);
  const Vector x = solve(*system, source(0.5, 0.5), with("amg")).x;
  const auto other = upload(a);
  for (const double first : {1.0, 0.0}) solve(*other, source(first, 1 - first), from(Guess::history));
  EXPECT_LT(distance(solve(*other, source(0.5, 0.5), only(Guess::history)).x, x), 1e-7 * norm(x));
}

TEST_P(Guesses, RightHandSideThatIsNotFiniteIsRefusedAndForgotten) {
  const Triplets a = laplacian({20, 20, 1});
  const auto system = upload(a);
  solve(*system, noise(a.n), from(Guess::history));
  Vector bad = noise(a.n);
  bad[7] = std::nan("");
  EXPECT_THAT(refusal(Fault::invalid_input, [&] { solve(*system, bad, from(Guess::history)); }),
              HasSubstr("the right-hand side holds nan in row 7"));
  EXPECT_EQ(solve(*system, noise(a.n), from(Guess::history)).iterations, 0);
}

TEST_P(Guesses, TakeOnlyMemoryThatIsToSpare) {
  const Triplets a = tridiagonal(20000);
  const auto unlimited = upload(a);
  const SolveOptions options = from(Guess::history, with("icc"));
  unlimited->prepare(options);
  const auto limited = open(unlimited->info().peak_bytes + (4 << 20));
  const auto system = limited->create_system(input_of(a));
  system->prepare(options);
  const std::int64_t before = limited->info().memory_used;
  for (int seed = 1; seed < 8; ++seed)
    EXPECT_EQ(solve(*system, a * noise(a.n, seed), options).reason, StopReason::rtol);
  EXPECT_EQ(solve(*system, a * noise(a.n, 7), options).iterations, 0);
  EXPECT_GT(solve(*system, a * noise(a.n, 1), options).iterations, 0);
  EXPECT_LT(limited->info().memory_used - before, (limited->info().memory_limit - before) / 2);
}

}  // namespace
}  // namespace warmsolve::solvers::test
