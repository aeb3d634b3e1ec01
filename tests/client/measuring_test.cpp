// Event logs and metrics, through a real daemon.

#include <algorithm>
#include <cmath>
#include <thread>

#include "tests/support/served.hpp"

namespace warmsolve::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::StartsWith;

using Measuring = PathTest;
INSTANTIATE_TEST_SUITE_P(Paths, Measuring, each_device_and_path(), device_and_path_name);

using Metrics = ServiceTest;
INSTANTIATE_TEST_SUITE_P(Devices, Metrics, each_device(), device_name);

v1::Event find(const v1::SolveReport& report, const std::string& name) {
  const auto& events = report.log().events();
  EXPECT_LE(std::ranges::count(events, name, &v1::Event::name), 1) << name;
  const auto found = std::ranges::find(events, name, &v1::Event::name);
  return found == events.end() ? v1::Event() : *found;
}

std::vector<std::string> outermost(const v1::SolveReport& report) {
  std::vector<std::string> names;
  for (const v1::Event& event : report.log().events()) {
    if (event.depth() == 0) names.push_back(event.name());
  }
  return names;
}

std::int64_t array_bytes(const Csr& a) {
  return 4 * std::ssize(a.offsets) + (4 + 8) * std::ssize(a.values);
}

auto is_tally(const std::string& name, std::int64_t count) {
  return ::testing::AllOf(::testing::Property(&v1::Tally::name, name),
                          ::testing::Property(&v1::Tally::count, count));
}

double phases_of(const v1::Timing& timing) {
  return timing.queue() + timing.upload() + timing.setup() + timing.to_device() + timing.solve() +
         timing.from_device();
}

TEST_P(Measuring, ALogHasEachPhaseAndEveryCopy) {
  const Session session = client().upload(tridiagonal(50).view());
  const std::vector<double> b = distinct_numbers(50);
  std::vector<double> x(50);
  SolveSettings settings = with({{"method", "cg"}, {"pc", "jacobi"}, {"log-view", "true"}});
  const v1::SolveReport cold = session.solve(b, x, settings);
  EXPECT_THAT(outermost(cold), ElementsAre("MatCopyToDevice", "MatAssembly", "PCSetUp", "CopyToDevice",
                                           "KSPSolve", "CopyFromDevice"));
  EXPECT_NEAR(find(cold, "MatAssembly").wall_ms() + find(cold, "PCSetUp").wall_ms(), cold.timing_ms().setup(),
              1e-9);
  EXPECT_EQ(find(cold, "MatMult").count(), cold.iterations());
  EXPECT_EQ(cold.log().peak_bandwidth() > 0, device() == "cuda");
  EXPECT_THAT(cold.log().summary(), StartsWith("Bounded by "));

  const std::vector<double> guess(50, 1);
  settings.guess = guess;
  const v1::SolveReport warm = session.solve(b, x, settings);
  EXPECT_THAT(outermost(warm), ElementsAre("CopyToDevice", "KSPSolve", "CopyFromDevice"));
  EXPECT_EQ(find(warm, "CopyToDevice").count(), 2);
  EXPECT_EQ(find(warm, "CopyToDevice").bytes(), 2 * 8 * 50);
  EXPECT_EQ(find(warm, "CopyFromDevice").count(), 1);
  EXPECT_EQ(find(warm, "CopyFromDevice").bytes(), 8 * 50);

  EXPECT_FALSE(session.solve(b, x, with()).has_log());
  const v1::SolveReport product = session.multiply(b, x, with({{"log-view", "true"}}));
  EXPECT_THAT(outermost(product), ElementsAre("CopyToDevice", "MatMult", "CopyFromDevice"));
  EXPECT_EQ(find(product, "MatMult").flops(), 2 * (3 * 50 - 2));
}

TEST_P(Measuring, ALogTellsAStreamedMatrixFromTheVectors) {
  constexpr int kOrder = 64;
  const std::vector<double> a = distinct_numbers(std::size_t{kOrder} * kOrder);
  const Session session =
      client().upload(view_dense(kOrder, kOrder, a, v1::LAYOUT_DENSE), {.resident_limit = 0});
  std::vector<double> x(kOrder, 1);
  const v1::SolveReport report = session.multiply(x, x, with({{"log-view", "true"}}));
  EXPECT_EQ(find(report, "CopyToDevice").count(), 1);
  EXPECT_EQ(find(report, "CopyToDevice").bytes(), 8 * kOrder);
  EXPECT_EQ(find(report, "MatStream").bytes(), 8 * kOrder * kOrder);
  EXPECT_EQ(find(report, "MatMult").flops(), 2 * kOrder * kOrder);
  EXPECT_EQ(session.metrics().bytes_to_device(), 8 * kOrder + 8 * kOrder * kOrder);
}

TEST_P(Measuring, TheLogsOfPartsAreSummed) {
  constexpr int kColumns = 1024 + 11;  // More than the client sends at once.
  const Session session = client().upload(tridiagonal(10).view());
  std::vector<double> x = distinct_numbers(std::size_t{10} * kColumns);
  const v1::SolveReport report = session.solve(
      x, x, with({{"method", "cg"}, {"pc", "sor"}, {"max-iterations", "2"}, {"log-view", "true"}}));
  EXPECT_EQ(find(report, "KSPSolve").count(), kColumns);
  EXPECT_EQ(find(report, "MatSolve").count(), 2 * kColumns);
  EXPECT_EQ(find(report, "MatSolve").depth(), 2);
  EXPECT_EQ(find(report, "CopyToDevice").bytes(), 8 * 10 * kColumns);
  EXPECT_EQ(find(report, "CopyFromDevice").count(), report.transfers().from_device().count());
  EXPECT_EQ(session.metrics().saved().requests(), 0);
}

/// The phases of one part never overlap, so they fit in the total. What they leave is the way to the daemon
/// and back, which stays the same while a solve grows.
TEST_P(Measuring, ThePhasesAddUpToTheTotal) {
  const Session session = client().upload(tridiagonal(20'000).view());
  const std::vector<double> b = ends(20'000);
  std::vector<double> x(b.size());
  const auto solve = [&](std::int64_t iterations, const char* log) {
    return session
        .solve(b, x,
               with({{"method", "cg"},
                     {"pc", "none"},
                     {"max-iterations", std::to_string(iterations)},
                     {"log-view", log}}))
        .timing_ms();
  };
  solve(1, "false");
  for (const char* log : {"false", "true"}) {
    EXPECT_TRUE(eventually([&, iterations = std::int64_t{250}]() mutable {
      const v1::Timing timing = solve(iterations = std::min<std::int64_t>(2 * iterations, 10'000), log);
      EXPECT_LE(phases_of(timing), timing.total());
      return phases_of(timing) > 0.95 * timing.total();
    }));
  }
}

TEST_P(Measuring, BytesAreCountedOnEveryWay) {
  std::int64_t to_device = 0;
  std::int64_t from_device = 0;
  for (const int rows : {100, 700'000}) {  // The larger vectors go through scratch memory.
    const Csr a = tridiagonal(rows);
    const Session session = client().upload(a.view(), {.path = path()});
    std::vector<double> x = ends(rows);
    const v1::SolveReport report =
        session.solve(x, x, with({{"method", "cg"}, {"pc", "none"}, {"max-iterations", "1"}}));
    session.multiply(x, x, with());
    EXPECT_EQ(report.transfers().to_device().bytes(), 8 * rows);
    const v1::MetricsReply metrics = session.metrics();
    EXPECT_EQ(metrics.bytes_to_device(), array_bytes(a) + 16L * rows);
    EXPECT_EQ(metrics.bytes_from_device(), 16L * rows);
    EXPECT_EQ(metrics.timing_ms().to_device().count(), 2);
    EXPECT_EQ(metrics.timing_ms().from_device().count(), 2);
    to_device += metrics.bytes_to_device();
    from_device += metrics.bytes_from_device();
  }
  EXPECT_EQ(client().metrics().bytes_to_device(), to_device);
  EXPECT_EQ(client().metrics().bytes_from_device(), from_device);
}

TEST_P(Metrics, CountWhatTheRepliesSay) {
  start();
  const Csr a = tridiagonal(40);
  const Session session = client().upload(a.view(), {.name = "chain"});
  const std::vector<double> b = distinct_numbers(120);
  std::vector<double> x(b.size());
  const v1::SolveReport first = session.solve(b, x, {.options = options({{"method", "cg"}, {"pc", "none"}})});
  const v1::SolveReport cut =
      session.solve(b, x, {.options = options({{"method", "cg"}, {"pc", "none"}, {"max-iterations", "2"}})});
  session.multiply(b, x);
  session.update(a.values);
  const std::vector<double> bad(120, NAN);
  EXPECT_THAT([&] { session.solve(bad, x); }, fails_with(ErrorCode::invalid_input));

  const v1::MetricsReply metrics = session.metrics();
  EXPECT_EQ(metrics.name(), "chain");
  EXPECT_EQ(metrics.solves(), 6);
  EXPECT_EQ(metrics.iterations(), first.columns(0).iterations() + first.columns(1).iterations() +
                                      first.columns(2).iterations() + 6);
  EXPECT_EQ(metrics.multiplies(), 3);
  EXPECT_EQ(metrics.updates(), 1);
  EXPECT_THAT(metrics.failures(), ElementsAre(is_tally("max-iterations", 3)));
  EXPECT_THAT(metrics.errors(), ElementsAre(is_tally("invalid-input", 1)));
  const v1::PhaseTimes& times = metrics.timing_ms();
  EXPECT_EQ(times.queue().count(), 4);
  EXPECT_EQ(times.upload().count(), 2);
  EXPECT_EQ(times.multiply().count(), 1);
  EXPECT_EQ(times.solve().count(), 2);
  EXPECT_DOUBLE_EQ(times.solve().sum(), first.timing_ms().solve() + cut.timing_ms().solve());
  EXPECT_EQ(times.solve().max(), std::max(first.timing_ms().solve(), cut.timing_ms().solve()));
  EXPECT_EQ(metrics.memory().device_bytes(), session.describe().bytes());

  session.drop();
  EXPECT_THAT([&] { static_cast<void>(session.metrics()); }, fails_with(ErrorCode::not_found));
  expect_still_solves(client());
  const v1::MetricsReply all = client().metrics();
  EXPECT_EQ(all.uploads(), 2);
  EXPECT_EQ(all.solves(), 7);
  EXPECT_EQ(all.memory().device_limit(), client().status().devices(0).memory_limit());
}

TEST_P(Metrics, SaveOnlyWhatARequestWouldHavePaid) {
  start();
  const Csr a = laplacian(20);
  const Session session = client().upload(a.view());
  const std::vector<double> b = distinct_numbers(400);
  std::vector<double> x(b.size());
  const auto solve = [&](const char* pc) {
    return session.solve(b, x, {.options = options({{"method", "cg"}, {"pc", pc}, {"log-view", "true"}})});
  };
  const v1::SolveReport cold = solve("icc");
  EXPECT_EQ(session.metrics().saved().requests(), 0);
  solve("icc");
  solve("icc");
  // These two find the matrix resident, but gain nothing from the preconditioner.
  session.multiply(b, x);
  solve("jacobi");
  // The update has paid again.
  session.update(a.values);
  solve("jacobi");

  const v1::Savings saved = session.metrics().saved();
  EXPECT_EQ(saved.requests(), 4);
  EXPECT_EQ(saved.upload_bytes(), 4 * array_bytes(a));
  EXPECT_NEAR(saved.upload_ms(), 4 * cold.timing_ms().upload(), 1e-9);
  EXPECT_NEAR(saved.setup_ms(), 4 * find(cold, "MatAssembly").wall_ms() + 2 * find(cold, "PCSetUp").wall_ms(),
              1e-9);
}

TEST_P(Metrics, MissNoConcurrentRequestAndNoLogIsShared) {
  start();
  const Session session =
      client().upload(laplacian(20).view(), {.defaults = options({{"method", "cg"}, {"log-view", "true"}})});
  constexpr int kThreads = 4;
  constexpr int kSolves = 10;
  std::vector<std::jthread> threads(kThreads);
  for (std::jthread& thread : threads) {
    thread = std::jthread([&] {
      const std::vector<double> b = distinct_numbers(400);
      std::vector<double> x(b.size());
      for (int k = 1; k <= kSolves; ++k) {
        const v1::SolveReport report = session.solve(b, x, {.options = options({{"pc", "none"}})});
        EXPECT_EQ(report.block_width(), 1);
        EXPECT_EQ(find(report, "MatMult").count(), report.iterations());
        EXPECT_GE(client().metrics().solves(), k);
      }
    });
  }
  threads.clear();
  EXPECT_EQ(session.metrics().solves(), kThreads * kSolves);
  EXPECT_EQ(client().metrics().timing_ms().solve().count(), kThreads * kSolves);
}

}  // namespace
}  // namespace warmsolve::testing
