// Asynchronous solves, and requests that wait together.
#include <algorithm>
#include <cmath>
#include <list>

#include "tests/support/served.hpp"

namespace warmsolve::testing {
namespace {

/// Solves that queue behind an endless one. From the guess k·1, b = k·A·1 needs no iteration.
class Merge : public PathTest {
 protected:
  struct Waiting {
    std::vector<double> b;
    std::vector<double> x;
    std::stop_source stop;
    std::future<v1::SolveReport> report;
  };

  void SetUp() override {
    PathTest::SetUp();
    if (IsSkipped()) return;
    start({});
    session_ = upload_endless(client());
    blocker_.emplace(*session_, path());
  }

  void TearDown() override {
    for (Waiting& solve : waiting_) {
      solve.stop.request_stop();
      if (solve.report.valid()) solve.report.wait();
    }
  }

  /// Returns once the daemon has it.
  Waiting& queue(std::vector<double> b, double guess, const v1::Options& options = endless_options()) {
    Waiting& solve = waiting_.emplace_back();
    solve.b = std::move(b);
    solve.x.assign(solve.b.size(), guess);
    const std::int64_t before = session_->describe().requests();
    solve.report = session_->solve_async(
        solve.b, solve.x,
        {.options = options, .guess = solve.x, .path = path(), .control = {.stop = solve.stop.get_token()}});
    await_requests(*session_, static_cast<int>(before) + 1);
    return solve;
  }

  [[nodiscard]] std::vector<double> rhs(double k) const {
    return ends(static_cast<int>(session_->rows()), k);
  }
  [[nodiscard]] const Session& session() const { return *session_; }
  void unblock() { blocker_->cancel(); }

 private:
  std::optional<Session> session_;
  std::optional<EndlessSolve> blocker_;
  std::list<Waiting> waiting_;
};

TEST_P(Merge, FillsBlocksWithTheRequestsThatHaveEqualOptions) {
  v1::Options other = endless_options();
  other.set_rtol(1e-9);
  std::vector<Waiting*> solves;
  for (int k = 1; k <= 11; ++k) solves.push_back(&queue(rhs(k), k, k == 3 ? other : endless_options()));
  unblock();
  std::vector<int> widths;
  for (int k = 1; k <= 11; ++k) {
    const v1::SolveReport report = solves[k - 1]->report.get();
    widths.push_back(report.block_width());
    EXPECT_TRUE(report.converged());
    EXPECT_EQ(report.columns_size(), 1);
    EXPECT_EQ(std::ranges::count(solves[k - 1]->x, k), solves[k - 1]->x.size());
  }
  EXPECT_THAT(widths, ::testing::ElementsAre(8, 8, 1, 8, 8, 8, 8, 8, 8, 2, 2));
}

TEST_P(Merge, LeavesEachRequestItsOwnError) {
  Waiting& spoilt = queue(rhs(std::nan("")), 1);
  Waiting& sound = queue(rhs(2), 2);
  unblock();
  EXPECT_THAT([report = spoilt.report.share()] { report.get(); },
              fails_with(ErrorCode::invalid_input, "column 0"));
  EXPECT_TRUE(sound.report.get().converged());
}

TEST_P(Merge, LeavesEachRequestItsOwnCancellation) {
  Waiting& first = queue(rhs(1), 0);
  Waiting& second = queue(rhs(2), 0);
  Waiting& quick = queue(rhs(3), 3);
  unblock();
  const auto cancel = [](Waiting& solve) {
    EXPECT_EQ(solve.report.wait_for(std::chrono::milliseconds(500)), std::future_status::timeout);
    solve.stop.request_stop();
    EXPECT_THAT([report = solve.report.share()] { report.get(); }, fails_with(ErrorCode::cancelled));
  };
  cancel(first);
  cancel(second);
  const v1::SolveReport report = quick.report.get();
  EXPECT_TRUE(report.converged());
  EXPECT_EQ(report.block_width(), 3);
}

TEST_P(Merge, LeavesTheSharedVectorOfACancelledRequestAlone) {
  Waiting& slow = queue(rhs(1), 0);
  Vector x = client().allocate(slow.x.size());
  const std::vector<double> zeros(x.size());
  std::stop_source stop;
  const auto quick =
      session()
          .solve_async(zeros, x,
                       {.options = endless_options(), .path = path(), .control = {.stop = stop.get_token()}})
          .share();
  await_requests(session(), 3);
  unblock();
  await_requests(session(), 2);
  stop.request_stop();
  EXPECT_THAT([&] { quick.get(); }, fails_with(ErrorCode::cancelled));

  std::ranges::fill(x, 7);
  slow.stop.request_stop();
  await_requests(session(), 0);
  EXPECT_EQ(std::ranges::count(x, 7), x.size());
}

INSTANTIATE_TEST_SUITE_P(Paths, Merge, each_device_and_path(), device_and_path_name);

using Async = PathTest;

TEST_P(Async, AnswersMoreSolvesThanItHasThreadsEvenAfterItsClientHasGone) {
  constexpr int kSolves = 100;
  const std::string id = client().upload(tridiagonal(30).view()).id();
  std::vector<std::vector<double>> vectors(kSolves);
  std::vector<std::future<v1::SolveReport>> reports(kSolves);
  {
    const Session session = Client({.address = daemon().address()}).open(id);
    for (int k = 0; k < kSolves; ++k) {
      vectors[k] = ends(30, k);
      reports[k] = session.solve_async(vectors[k], vectors[k], with({{"rtol", "1e-12"}}));
    }
  }
  for (int k = 0; k < kSolves; ++k) {
    EXPECT_TRUE(reports[k].get().converged());
    EXPECT_THAT(vectors[k], all_near(k));
  }
}

INSTANTIATE_TEST_SUITE_P(Paths, Async, each_device_and_path(), device_and_path_name);

}  // namespace
}  // namespace warmsolve::testing
