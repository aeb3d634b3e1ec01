#include <algorithm>
#include <atomic>
#include <cmath>
#include <limits>
#include <thread>

#include "tests/support/served.hpp"

namespace warmsolve::testing {
namespace {

using Solve = PathTest;

TEST_P(Solve, ChargesSetUpToTheFirstSolveOnly) {
  const Session session = client().upload(tridiagonal(100).view());
  std::vector<double> x(100);
  const auto cold = session.solve(ends(100), x, with({{"pc", "jacobi"}, {"rtol", "1e-1"}}));
  EXPECT_FALSE(cold.warm());
  EXPECT_GT(cold.timing_ms().upload(), 0);
  EXPECT_GT(cold.timing_ms().setup(), 0);
  EXPECT_THAT(cold.relative_residual(), ::testing::AllOf(::testing::Le(1e-1), ::testing::Gt(1e-2)));

  const auto warm = session.solve(ends(100), x, with({{"pc", "jacobi"}, {"rtol", "1e-10"}}));
  EXPECT_TRUE(warm.warm());
  EXPECT_EQ(warm.timing_ms().upload(), 0);
  EXPECT_EQ(warm.timing_ms().setup(), 0);
  EXPECT_LE(warm.relative_residual(), 1e-10);
  EXPECT_THAT(x, all_near(1));
}

TEST_P(Solve, ReportsWhatItDidAndCopiesEachVectorOnce) {
  const Session session = client().upload(tridiagonal(100).view());
  std::vector<double> x(100);
  const SolveSettings settings = with({{"pc", "none"}, {"history", "true"}});
  session.solve(ends(100), x, settings);
  const auto report = session.solve(ends(100), x, settings);

  EXPECT_EQ(report.method(), "cg");
  EXPECT_EQ(report.preconditioner(), "none");
  EXPECT_EQ(report.session(), session.id());
  EXPECT_THAT(report.device(), ::testing::StartsWith(device()));
  EXPECT_EQ(report.reason(), v1::STOP_REASON_RTOL);
  EXPECT_EQ(report.iterations(), 50);
  const std::vector<double> history = residual_history(report.columns(0));
  ASSERT_EQ(history.size(), 51);
  EXPECT_DOUBLE_EQ(history[0], std::sqrt(2.0));

  const v1::Timing& timing = report.timing_ms();
  EXPECT_GT(timing.solve(), 0);
  EXPECT_GT(timing.total(), timing.solve());
  EXPECT_EQ(timing.has_solve_device(), device() == "cuda");

  const auto unrecorded = session.solve(ends(100), x, with({{"pc", "none"}}));
  EXPECT_EQ(unrecorded.transfers().path(), path());
  for (const v1::Copies& copies :
       {unrecorded.transfers().to_device(), unrecorded.transfers().from_device()}) {
    EXPECT_EQ(copies.count(), 1);
    EXPECT_EQ(copies.bytes(), 800);
    EXPECT_EQ(copies.has_device_ms(), device() == "cuda");
  }
}

TEST_P(Solve, TakesVectorsFromAnyMixOfSharedAndOrdinaryMemory) {
  const Session session = client().upload(tridiagonal(10).view());
  Vector shared = client().allocate(35);
  std::vector<double> ordinary(35);
  for (int mix = 0; mix < 8; ++mix) {
    const auto place = [&](int i) {
      return ((mix >> i & 1) != 0 ? std::span<double>(shared) : std::span(ordinary)).subspan(5 + 10 * i, 10);
    };
    const double scale = mix + 1;
    std::ranges::copy(ends(10, scale), place(0).begin());
    std::ranges::fill(place(1), scale);
    std::ranges::fill(place(2), -1);
    SolveSettings settings = with();
    settings.guess = place(1);
    EXPECT_EQ(session.solve(place(0), place(2), settings).iterations(), 0) << mix;
    EXPECT_THAT(std::vector(place(2).begin(), place(2).end()), all_near(scale)) << mix;
    EXPECT_TRUE(std::ranges::equal(place(0), ends(10, scale))) << mix;
  }
}

TEST_P(Solve, OverwritesTheRightHandSideIfAskedTo) {
  const Session session = client().upload(tridiagonal(10).view());
  std::vector<double> ordinary = ends(10);
  Vector shared = client().allocate(10);
  std::ranges::copy(ordinary, shared.begin());
  session.solve(ordinary, ordinary, with());
  session.solve(shared, shared, with());
  EXPECT_THAT(ordinary, all_near(1));
  EXPECT_THAT(std::vector(shared.begin(), shared.end()), all_near(1));
}

TEST_P(Solve, LeadsWithTheWorstColumnOfAnyPart) {
  constexpr int kColumns = 2500;
  const Session session = client().upload(tridiagonal(10).view());
  std::vector<double> x(std::size_t{10} * kColumns);
  x[std::size_t{10} * 1500] = 1;
  std::int64_t done = 0;
  SolveSettings settings = with({{"pc", "none"}, {"max-iterations", "2"}});
  settings.control.progress = [&](std::int64_t columns, std::int64_t /*total*/) { done = columns; };
  const auto report = session.solve(x, x, settings);
  EXPECT_FALSE(report.converged());
  EXPECT_EQ(report.reason(), v1::STOP_REASON_MAX_ITERATIONS);
  ASSERT_EQ(report.columns_size(), kColumns);
  EXPECT_FALSE(report.columns(1500).converged());
  EXPECT_TRUE(report.columns(kColumns - 1).converged());
  EXPECT_EQ(done, kColumns);
}

TEST_P(Solve, KeepsItsSessionFromTheFirstPartToTheLast) {
  const Session session = client().upload(tridiagonal(2, 0).view());
  std::vector<double> x(std::size_t{2} * 2000, 2);
  SolveSettings settings = with();
  settings.control.progress = [&](std::int64_t done, std::int64_t total) {
    if (done < total) session.drop();
  };
  EXPECT_TRUE(session.solve(x, x, settings).converged());
  EXPECT_THAT(x, all_near(1));
  EXPECT_THAT(client().sessions(), ::testing::IsEmpty());
}

// The daemon has 256 MiB of host memory; 450 columns are 2.2 GB.
TEST_P(Solve, HasNoCeilingOnTheSizeOfItsVectors) {
  constexpr std::size_t kRows = 600'000;
  const Session session = client().upload(tridiagonal(kRows, 0).view());
  for (const std::size_t columns : {1, kSanitized ? 17 : 450}) {
    const auto expected = [](std::size_t i) { return static_cast<double>(i % 1009 + 1); };
    std::vector<double> x(kRows * columns);
    for (std::size_t i = 0; i < x.size(); ++i) x[i] = 2 * expected(i);
    const auto report = session.solve(x, x, with());
    EXPECT_TRUE(report.converged());
    EXPECT_EQ(report.columns_size(), columns);
    EXPECT_EQ(report.transfers().from_device().bytes(), x.size() * sizeof(double));
    std::size_t wrong = 0;
    for (std::size_t i = 0; i < x.size(); ++i) wrong += std::abs(x[i] - expected(i)) < 1e-6 ? 0 : 1;
    EXPECT_EQ(wrong, 0);
  }
}

TEST_P(Solve, GivesEachOfManyClientsItsOwnAnswerWhileTheSessionIsDropped) {
  const Session session = client().upload(tridiagonal(30).view());
  std::atomic<int> solved = 0;
  std::vector<std::jthread> threads;
  for (int k = 1; k <= 8; ++k) {
    // Half of them share one client.
    const Session own = k % 2 == 0 ? session : Client({.address = daemon().address()}).open(session.id());
    threads.emplace_back([own, k, &solved] {
      for (int round = 0; round < 50; ++round) {
        try {
          std::vector<double> x(30);
          own.solve(ends(30, k), x, with({{"rtol", "1e-10"}}));
          EXPECT_THAT(x, all_near(k));
          ++solved;
        } catch (const Error& error) {
          EXPECT_THAT(error.what(), ::testing::HasSubstr("no such session"));
        }
      }
    });
  }
  EXPECT_TRUE(eventually([&] { return solved >= 250; }));
  session.drop();
}

TEST_P(Solve, RefusesBadOptionsByName) {
  const Session session = client().upload(tridiagonal(10).view());
  std::vector<double> x(10);
  SolveSettings settings = with();
  const auto solve = [&] { session.solve(ends(10), x, settings); };
  for (const double rtol : {-1.0, std::nan("")}) {
    settings.options.set_rtol(rtol);
    EXPECT_THAT(solve, fails_with(ErrorCode::invalid_input, "option rtol"));
  }
  settings = with();
  settings.options.set_pc(static_cast<v1::Preconditioner>(99));
  EXPECT_THAT(solve, fails_with(ErrorCode::invalid_input, "option pc"));
  expect_still_solves(client(), path());
}

TEST_P(Solve, SaysWhereANumberIsNotFinite) {
  const Session session = client().upload(tridiagonal(10).view());
  const auto place = ::testing::ContainsRegex("row [67]");
  for (const double bad : {std::nan(""), std::numeric_limits<double>::infinity()}) {
    std::vector<double> spoilt = ends(10);
    spoilt[6] = bad;
    std::vector<double> x(10);
    SolveSettings guessing = with();
    guessing.guess = spoilt;
    EXPECT_THAT([&] { session.solve(spoilt, x, with()); }, ::testing::ThrowsMessage<Error>(place));
    EXPECT_THAT([&] { session.solve(ends(10), x, guessing); }, fails_with(ErrorCode::invalid_input, "guess"));
  }
  expect_still_solves(client(), path());
}

TEST_P(Solve, RefusesVectorsThatDoNotFit) {
  const Session session = client().upload(tridiagonal(10).view());
  std::vector<double> numbers(30);
  const std::span all(numbers);
  const auto solve = [&](std::span<double> b, std::span<double> x) {
    return [&session, b, x] { session.solve(b, x, with()); };
  };
  EXPECT_THAT(solve(all.first(9), all.last(9)), fails_with(ErrorCode::invalid_input, "b has 9 numbers"));
  EXPECT_THAT(solve(all.first(10), all.last(20)), fails_with(ErrorCode::invalid_input, "x has 20 numbers"));
  EXPECT_THAT(solve(all.first(20), all.last(20)), fails_with(ErrorCode::invalid_input, "x overlaps b"));
}

TEST_P(Solve, RefusesAMatrixThatIsNotSquare) {
  const std::vector<std::int64_t> rows{0, 1, 2};
  const std::vector<std::int64_t> columns{0, 1, 1};
  const std::vector<double> values{1, 1, 1};
  const auto solve = [&] {
    std::vector<double> x(3, 1);
    client().upload(view_matrix(v1::LAYOUT_COO, 3, 2, rows, columns, values)).solve(x, x, with());
  };
  EXPECT_THAT(solve, ::testing::ThrowsMessage<Error>(::testing::HasSubstr("3 x 2")));
  expect_still_solves(client(), path());
}

INSTANTIATE_TEST_SUITE_P(Paths, Solve, each_device_and_path(), device_and_path_name);

}  // namespace
}  // namespace warmsolve::testing
