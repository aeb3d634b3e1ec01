// A client that reaches its daemon through a network.
#include <algorithm>

#include "tests/support/proxy.hpp"
#include "tests/support/served.hpp"

namespace warmsolve::testing {
namespace {

using namespace std::chrono_literals;
using Remote = ServiceTest;

constexpr int kLargeRows = 1'000'003;

// The direction turns once: the daemon must solve before it is heard, and the client finish without being.
TEST_P(Remote, SolvesASmallSystemInOneRoundTrip) {
  start();
  Proxy proxy(daemon().socket_path(), 20ms);
  const Session direct = client().upload(laplacian(100).view());
  const Session remote = Client({.address = proxy.address()}).open(direct.id());
  const std::vector<double> b = direct.row_sums();
  std::vector<double> x(b.size());
  remote.solve(b, x);

  for (int solves = 2; solves < 12; ++solves) {
    std::ranges::fill(x, 0);
    proxy.let_through(Proxy::Open::to_daemon);
    auto solved = remote.solve_async(b, x, {.options = options({{"rtol", "1e-11"}})});
    EXPECT_TRUE(eventually([&] { return direct.describe().solves() == solves; }));
    proxy.let_through(Proxy::Open::to_client);
    EXPECT_EQ(solved.wait_for(1min), std::future_status::ready);
    proxy.let_through(Proxy::Open::both);
    EXPECT_TRUE(solved.get().converged());
    ASSERT_THAT(x, all_near(1));
    static_cast<void>(remote.describe());  // Lets what was held pass.
  }
}

TEST_P(Remote, StripesLargeVectorsOverConnectionsThatItKeeps) {
  start();
  Proxy proxy(daemon().socket_path(), 2ms);
  const Session session =
      Client({.address = proxy.address()}).open(client().upload(tridiagonal(kLargeRows, 0).view()).id());
  constexpr int kSolves = 6;
  for (int round = 0; round < kSolves; ++round) {
    std::vector<double> x = distinct_numbers(kLargeRows, 2);
    EXPECT_EQ(session.solve(x, x).transfers().path(), v1::PATH_STREAM);
    ASSERT_EQ(count_misplaced(x), 0);
  }
  const std::vector<std::size_t> sent = proxy.bytes_sent();
  EXPECT_LE(sent.size(), 5);
  EXPECT_GT(std::ranges::count_if(sent, [](std::size_t bytes) { return bytes > kLargeRows; }), 1);
}

TEST_P(Remote, MeetsItsDeadlineWhenTheNetworkStallsAndThenGoesOn) {
  start();
  Proxy proxy(daemon().socket_path(), 0ms);
  const Session session =
      Client({.address = proxy.address()}).open(client().upload(tridiagonal(kLargeRows, 0).view()).id());
  const std::vector<double> b = distinct_numbers(kLargeRows, 2);
  std::vector<double> x(kLargeRows);
  session.solve(b, x);
  const std::int64_t memory = client().status().devices(0).memory_used();

  proxy.let_through(Proxy::Open::to_daemon);
  const SolveSettings hurried{.control = {.deadline = std::chrono::steady_clock::now() + 200ms}};
  EXPECT_THAT([&] { session.solve(b, x, hurried); }, fails_with(ErrorCode::deadline_exceeded));
  proxy.let_through(Proxy::Open::both);
  EXPECT_TRUE(eventually([&] { return client().status().devices(0).memory_used() == memory; }));

  std::ranges::fill(x, 0);
  session.solve(b, x);
  EXPECT_EQ(count_misplaced(x), 0);
}

INSTANTIATE_TEST_SUITE_P(Devices, Remote, each_device_and_staged(), device_name);

}  // namespace
}  // namespace warmsolve::testing
