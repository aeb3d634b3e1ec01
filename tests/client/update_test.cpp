#include <algorithm>
#include <atomic>
#include <cmath>
#include <complex>
#include <thread>

#include "tests/support/served.hpp"

namespace warmsolve::testing {
namespace {

std::vector<double> scaled(std::vector<double> values, double factor) {
  for (double& value : values) value *= factor;
  return values;
}

class Update : public PathTest {
 protected:
  static UpdateSettings by(v1::Setup setup = v1::SETUP_AUTO) { return {.setup = setup, .path = path()}; }

  static std::vector<double> solve(const Session& session, std::vector<double> b,
                                   const std::vector<std::pair<std::string, std::string>>& given = {}) {
    SolveSettings settings = with(given);
    settings.options.set_rtol(1e-10);
    EXPECT_TRUE(session.solve(b, b, settings).converged());
    return b;
  }
};

TEST_P(Update, TakesValuesInTheOrderOfAnUnsortedUploadWithRepeats) {
  Csr descending = tridiagonal(10);
  Csr repeated;
  for (int row = 0; row < 10; ++row) {
    const int first = descending.offsets[row];
    const int end = descending.offsets[row + 1];
    std::reverse(descending.columns.begin() + first, descending.columns.begin() + end);
    std::reverse(descending.values.begin() + first, descending.values.begin() + end);
    for (int e = first; e < end; ++e) {
      repeated.columns.push_back(descending.columns[e]);
      repeated.values.push_back(descending.columns[e] == row ? 1.5 : -1);
    }
    repeated.columns.push_back(row);
    repeated.values.push_back(0.5);
    repeated.offsets.push_back(static_cast<int>(repeated.values.size()));
  }
  for (const Csr& matrix : {descending, repeated}) {
    const Session session = client().upload(matrix.view());
    EXPECT_THAT(solve(session, ends(10)), all_near(1));
    session.update(scaled(matrix.values, 2), by());
    EXPECT_THAT(solve(session, ends(10)), all_near(0.5));
  }
}

TEST_P(Update, HalvesTheSolutionUnderEachKindOfSetUpAndRefusesTooFewValues) {
  const Csr matrix = laplacian(32);
  using Choice = std::pair<std::string, std::string>;
  for (const Choice& solver : {Choice{"pc", "amg"}, Choice{"pc", "icc"}, Choice{"method", "direct"}}) {
    const Session session = client().upload(matrix.view());
    const std::vector<double> b = session.row_sums();
    EXPECT_THAT(solve(session, b, {solver}), all_near(1));
    double scale = 1;
    for (const v1::Setup setup : {v1::SETUP_KEEP, v1::SETUP_REFRESH, v1::SETUP_REBUILD, v1::SETUP_AUTO}) {
      scale *= 2;
      const v1::UpdateReport report = session.update(scaled(matrix.values, scale), by(setup));
      EXPECT_THAT(solve(session, b, {solver}), all_near(1 / scale)) << solver.second << choice_name(setup);
      EXPECT_EQ(report.session(), session.id());
      EXPECT_EQ(report.path(), path());
      EXPECT_GT(report.timing_ms().total(), report.timing_ms().setup());
      if (solver.second == "amg" && setup != v1::SETUP_AUTO) {
        EXPECT_EQ(report.setup(), (std::array{"", "kept", "refreshed", "rebuilt"}[setup]));
      }
    }
    EXPECT_THAT(
        [&] { session.update(std::span(matrix.values).subspan(1), by()); },
        fails_with(ErrorCode::invalid_input, "4991 values for the matrix, which was uploaded with 4992"));
    EXPECT_THAT(solve(session, b, {solver}), all_near(1 / scale));
    EXPECT_EQ(session.describe().updates(), 4);
  }
}

TEST_P(Update, ChangesNothingWhenItIsRefused) {
  const Csr matrix = tridiagonal(10);
  const Session session = client().upload(matrix.view(), {.name = "a"});
  const auto refused = [](const std::string& text) { return fails_with(ErrorCode::invalid_input, text); };
  std::vector<double> spoilt = scaled(matrix.values, 2);
  spoilt[17] = std::nan("");
  EXPECT_THAT([&] { session.update(spoilt, by()); }, refused("row"));
  EXPECT_THAT([&] { session.update(Numbers(), by()); }, refused("no values"));
  EXPECT_THAT([&] { session.update(std::vector<std::complex<double>>(28), by()); }, refused("is complex"));
  UpdateSettings second = by();
  second.preconditioning_values = matrix.values;
  EXPECT_THAT([&] { session.update(matrix.values, second); }, refused("no preconditioning matrix"));
  EXPECT_THAT([&] { client().find_or_upload(matrix.view()).update(matrix.values, by()); },
              refused("automatic"));

  Csr moved = matrix;
  std::swap(moved.columns[0], moved.columns[1]);
  EXPECT_THAT([&] { client().open("@a").update(moved.view(), by()); }, refused("indices differ"));
  EXPECT_THAT([&] { session.update(tridiagonal(11).view(), by()); }, refused("11 x 11 csr matrix with 31"));
  EXPECT_THAT(solve(session, ends(10)), all_near(1));
}

TEST_P(Update, ConvertsValuesOfAnotherPrecision) {
  const Csr matrix = tridiagonal(10, 0);
  const Session session = client().upload(matrix.view(), {.name = "a"});
  const std::vector<float> fours(10, 4);
  session.update(view_matrix(v1::LAYOUT_CSR, 10, 10, matrix.offsets, matrix.columns, fours), by());
  EXPECT_THAT(session.row_sums(), all_near(4));
}

TEST_P(Update, TakesManyValuesFromSharedOrOrdinaryMemory) {
  constexpr std::size_t kRows = 2'100'001;
  const Session session = client().upload(tridiagonal(kRows, 0).view());
  Vector shared = client().allocate(kRows);
  std::ranges::fill(shared, 3);
  EXPECT_GT(session.update(distinct_numbers(kRows), by()).timing_ms().upload(), 0);
  EXPECT_EQ(count_misplaced(session.row_sums()), 0);
  session.update(shared, by());
  EXPECT_EQ(std::ranges::count(session.row_sums(), 3), kRows);
}

TEST_P(Update, ReachesTheSecondMatrixThatPreconditionsTheSession) {
  const std::vector<double> diagonal = distinct_numbers(50, 10);
  Csr matrix = tridiagonal(50);
  for (std::size_t row = 0; row < 50; ++row) matrix.values[3 * row] = diagonal[row];
  const Csr flat = tridiagonal(50, 0);
  SystemView system = matrix.view();
  const std::string plain = client().find_or_upload(system).id();
  const std::vector<float> twos(50, 2);
  system.preconditioning = view_matrix(v1::LAYOUT_CSR, 50, 50, flat.offsets, flat.columns, twos);
  EXPECT_NE(client().find_or_upload(system).id(), plain);

  const Session session = client().upload(system, {.path = path()});
  EXPECT_EQ(session.describe().preconditioning().entries(), 50);
  const auto iterations = [&] {
    std::vector<double> x(50);
    const auto report = session.solve(session.row_sums(), x, with({{"pc", "jacobi"}, {"rtol", "1e-12"}}));
    EXPECT_THAT(x, all_near(1));
    return report.iterations();
  };
  EXPECT_GT(iterations(), 30);
  UpdateSettings settings = by(v1::SETUP_REBUILD);
  settings.preconditioning_values = diagonal;
  session.update(Numbers(), settings);
  EXPECT_LE(iterations(), 10);

  const Csr smaller = tridiagonal(49);
  system.preconditioning = smaller.view();
  EXPECT_THAT([&] { client().upload(system); }, fails_with(ErrorCode::invalid_input, "is 49 x 49"));
}

TEST_P(Update, NeverComesBetweenThePartsOfASolveAndNeverStarves) {
  const Csr matrix = tridiagonal(4, 0);
  const Session session = client().upload(matrix.view());
  std::atomic<int> solves = 0;
  const auto keep_solving = [&](const std::stop_token& stop) {
    for (; !stop.stop_requested(); ++solves) {
      std::vector<double> x(std::size_t{4} * 1030, 2);  // Two requests, each of many blocks.
      session.solve(x, x, with({{"pc", "none"}}));
      ASSERT_THAT(x, all_near(x.front()));
    }
  };
  const std::array solvers{std::jthread(keep_solving), std::jthread(keep_solving),
                           std::jthread(keep_solving)};
  for (int k = 2; k < 12; ++k) {
    ASSERT_TRUE(eventually([&] { return solves >= k; }));
    session.update(scaled(matrix.values, k), by());
  }
  EXPECT_THAT(session.row_sums(), all_near(22));
}

TEST_P(Update, CanBeCancelledWhileItWaitsAndThenHoldsUpNothing) {
  const Session session = upload_endless(client());
  EndlessSolve running(session, path());
  const std::vector<double> values = scaled(tridiagonal(static_cast<int>(session.rows())).values, 2);
  std::stop_source stop;
  UpdateSettings settings = by();
  settings.control.stop = stop.get_token();
  const auto update = std::async(std::launch::async, [&] { session.update(values, settings); }).share();
  await_requests(session, 2);
  auto sums = std::async(std::launch::async, [&] { return session.row_sums(); });
  await_requests(session, 3);

  stop.request_stop();
  EXPECT_THAT([&] { update.get(); }, fails_with(ErrorCode::cancelled));
  await_requests(session, 2);
  EXPECT_TRUE(running.running());
  running.cancel();
  EXPECT_EQ(sums.get().front(), 1);
}

INSTANTIATE_TEST_SUITE_P(Paths, Update, each_device_and_path(), device_and_path_name);

}  // namespace
}  // namespace warmsolve::testing
