#include <map>
#include <stdexcept>

#include "tests/support/served.hpp"

namespace warmsolve::testing {
namespace {

using Monitor = PathTest;

TEST_P(Monitor, GivesEachColumnsHistoryInOrderAcrossParts) {
  constexpr int kColumns = 1030;
  const Session session = client().upload(tridiagonal(10).view());
  std::vector<double> x(std::size_t{10} * kColumns);
  for (int column = 0; column < kColumns; ++column) x[10 * column + column % 10] = column + 1;
  std::map<std::int64_t, std::vector<double>> seen;
  SolveSettings settings = with({{"pc", "none"}, {"history", "true"}});
  settings.monitor = [&](const Residuals& residuals) {
    std::vector<double>& norms = seen[residuals.column];
    EXPECT_EQ(residuals.first_iteration, norms.size());
    norms.insert(norms.end(), residuals.norms.begin(), residuals.norms.end());
  };
  const auto report = session.solve(x, x, settings);
  ASSERT_EQ(seen.size(), kColumns);
  for (int column = 0; column < kColumns; ++column) {
    ASSERT_EQ(seen[column], residual_history(report.columns(column))) << column;
    EXPECT_DOUBLE_EQ(seen[column].at(0), column + 1);
  }
}

TEST_P(Monitor, HearsOfASolveThatIsStillRunning) {
  const Session session = upload_endless(client());
  std::vector<double> x = endless_rhs(session);
  std::stop_source stop;
  int calls = 0;
  SolveSettings settings{.options = endless_options(), .path = path(), .control = {.stop = stop.get_token()}};
  settings.monitor = [&](const Residuals& /*residuals*/) {
    if (++calls == 5) stop.request_stop();
  };
  EXPECT_THAT([&] { session.solve(x, x, settings); }, fails_with(ErrorCode::cancelled));
  EXPECT_EQ(calls, 5);
  EXPECT_TRUE(eventually([&] { return session.describe().requests() == 0; }));
}

TEST_P(Monitor, CancelsTheSolveByThrowing) {
  const Session session = upload_endless(client());
  std::vector<double> x = endless_rhs(session);
  SolveSettings settings{.options = endless_options(), .path = path()};
  settings.monitor = [](const Residuals& /*residuals*/) { throw std::domain_error("enough"); };
  EXPECT_THROW(session.solve(x, x, settings), std::domain_error);
  EXPECT_TRUE(eventually([&] { return session.describe().requests() == 0; }));
  expect_still_solves(client(), path());
}

TEST_P(Monitor, ThatStallsHoldsUpNeitherItsSolveNorTheSession) {
  constexpr int kRows = 400;
  constexpr int kColumns = 1000;
  const Session session = client().upload(tridiagonal(kRows).view());
  std::vector<double> x(std::size_t{kRows} * kColumns);
  for (std::size_t i = 0; i < x.size(); i += kRows) x[i] = 1;
  std::int64_t heard = 0;
  std::int64_t last_column = -1;
  SolveSettings settings = with({{"pc", "none"}});
  settings.monitor = [&](const Residuals& residuals) {
    if (heard == 0) {
      std::vector<double> other = ends(kRows);
      EXPECT_TRUE(session.solve(other, other, with({{"pc", "none"}})).converged());
      EXPECT_TRUE(eventually([&] { return session.describe().solves() == kColumns + 1; }));
    }
    heard += std::ssize(residuals.norms);
    last_column = residuals.column;
  };
  EXPECT_TRUE(session.solve(x, x, settings).converged());
  EXPECT_EQ(last_column, kColumns - 1);
  // gRPC's own buffers may hold the rest.
  if (path() == v1::PATH_SHARED_MEMORY) {
    EXPECT_LT(heard, kRows * kColumns);
  }
}

INSTANTIATE_TEST_SUITE_P(Paths, Monitor, each_device_and_path(), device_and_path_name);

}  // namespace
}  // namespace warmsolve::testing
