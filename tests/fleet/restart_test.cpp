// One daemon that dies and comes back.

#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <complex>
#include <csignal>
#include <cstdlib>
#include <thread>

#include "proto/address.hpp"
#include "tests/fleet/fixture.hpp"

namespace warmsolve::testing {
namespace {

using ::testing::Contains;
using ::testing::DoubleNear;
using ::testing::Each;
using ::testing::HasSubstr;

/// A solve that takes many thousands of iterations, in which the daemon is killed and started again. After
/// that it takes two.
class InterruptedSolve {
 public:
  static constexpr int kRows = 60'000;

  explicit InterruptedSolve(RestartableDaemon& daemon) {
    settings.monitor = [this, &daemon](const Residuals& /*seen*/) {
      if (std::exchange(interrupted_, true)) return;
      daemon.restart();
      settings.options = quick();
    };
  }

  static v1::Options quick() {
    return options({{"method", "cg"}, {"pc", "icc"}, {"ordering", "natural"}, {"rtol", "1e-11"}});
  }

  SolveSettings settings{.options = endless_options()};

 private:
  bool interrupted_ = false;
};

auto all_ones() {
  return Each(DoubleNear(1, 1e-4));
}

class MidSolve : public DeviceTest {};
INSTANTIATE_TEST_SUITE_P(Devices, MidSolve, ::testing::Values("staged", "cuda"), device_name);

TEST_P(MidSolve, OrdinaryArraysSurviveAKillOnEachPath) {
  RestartableDaemon daemon(GetParam());
  const Csr matrix = tridiagonal(InterruptedSolve::kRows);
  for (const std::string& address : {daemon.local(), daemon.tcp()}) {
    const Session session = Client({.address = address}).upload(matrix.view(), {.source = source_of(matrix)});
    for (const int columns : {1, 18}) {  // The second takes the ring or the stripes.
      std::vector<double> x;
      for (int k = 0; k < columns; ++k)
        std::ranges::copy(ends(InterruptedSolve::kRows), std::back_inserter(x));
      const std::string before = session.id();  // NOLINT(performance-*): the id is about to change
      const v1::SolveReport report = session.solve(x, x, InterruptedSolve(daemon).settings);
      EXPECT_THAT(x, all_ones()) << address << ", " << columns;
      EXPECT_NE(session.id(), before);
      EXPECT_THAT(report.notes(), Contains(HasSubstr(before + " was lost")));
    }
  }
}

TEST_P(MidSolve, VectorsInTheDeadDaemonsMemorySurvive) {
  RestartableDaemon daemon(GetParam());
  const Csr matrix = tridiagonal(InterruptedSolve::kRows);
  const Client client({.address = daemon.local()});
  const Session session = client.upload(matrix.view(), {.source = source_of(matrix)});

  Vector b = client.allocate(InterruptedSolve::kRows);
  Vector x = client.allocate(InterruptedSolve::kRows);
  std::ranges::copy(ends(InterruptedSolve::kRows), b.begin());
  InterruptedSolve from_x(daemon);
  from_x.settings.guess = x;
  session.solve(b, x, from_x.settings);
  EXPECT_THAT(std::vector(x.begin(), x.end()), all_ones());

  DeviceVector on_device = client.allocate_on_device(std::size_t{2} * InterruptedSolve::kRows);
  on_device.copy_from(b);
  InterruptedSolve by_device(daemon);
  by_device.settings.path = v1::PATH_DEVICE;
  session.solve(on_device.part(0, InterruptedSolve::kRows),
                on_device.part(InterruptedSolve::kRows, InterruptedSolve::kRows), by_device.settings);
  std::vector<double> result(InterruptedSolve::kRows);
  on_device.copy_to(result, InterruptedSolve::kRows);
  EXPECT_THAT(result, all_ones());

  DeviceVector fresh = client.allocate_on_device(InterruptedSolve::kRows);
  fresh.copy_from(b);
  EXPECT_EQ(session.solve(fresh, fresh, {.options = InterruptedSolve::quick()}).transfers().path(),
            v1::PATH_DEVICE);
}

TEST(Overwriting, IsNeverSolvedAgainFromWhatItLeft) {
  RestartableDaemon daemon;
  const Csr matrix = tridiagonal(InterruptedSolve::kRows);
  const Client client({.address = daemon.local()});
  const Session session = client.upload(matrix.view(), {.source = source_of(matrix)});
  Vector x = client.allocate(InterruptedSolve::kRows);
  std::ranges::copy(ends(InterruptedSolve::kRows), x.begin());
  EXPECT_THAT([&] { session.solve(x, x, InterruptedSolve(daemon).settings); },
              fails_with(ErrorCode::unavailable, "x may have overwritten b"));
  EXPECT_EQ(session.describe().solves(), 0);

  x = client.allocate(InterruptedSolve::kRows);
  InterruptedSolve relative(daemon);
  relative.settings.guess = x;
  relative.settings.options.set_relative_to(v1::RELATIVE_TO_INITIAL);
  relative.settings.monitor = [&](const Residuals& /*seen*/) { daemon.kill(); };
  EXPECT_THAT([&] { session.solve(ends(InterruptedSolve::kRows), x, relative.settings); },
              fails_with(ErrorCode::unavailable, "x may have overwritten the guess"));
}

/// The parameter is whether the client comes over TCP.
class Restart : public ::testing::TestWithParam<bool> {
 protected:
  RestartableDaemon daemon;
  Csr matrix = tridiagonal(20);
  ConnectSettings settings{.address = GetParam() ? daemon.tcp() : daemon.local(), .restart_wait = 60};
  Client client{settings};

  [[nodiscard]] Session restorable(const std::string& name = "") const {
    return client.upload(matrix.view(),
                         {.name = name, .temporary = name.empty(), .source = source_of(matrix)});
  }
};
INSTANTIATE_TEST_SUITE_P(Ways, Restart, ::testing::Bool(),
                         [](const auto& way) { return way.param ? "tcp" : "local"; });

TEST_P(Restart, IsToldToAClientWithoutItsMatrix) {
  const Session session = client.upload(matrix.view());
  daemon.kill();
  EXPECT_THAT([&] { solution(session); }, fails_with(ErrorCode::unavailable, "has ended"));
  daemon.restart();
  expect_still_solves(client);
  EXPECT_THAT([&] { solution(session); }, fails_with(ErrorCode::unavailable, "has restarted"));
  EXPECT_THAT([&] { return session.describe(); }, fails_with(ErrorCode::unavailable, "has restarted"));
}

TEST_P(Restart, BetweenTheColumnsOfASolveSpoilsOnlyOneInPlace) {
  const Csr twice = tridiagonal(2, 0);
  const Session session = client.upload(twice.view(), {.source = source_of(twice)});
  std::vector<double> b = distinct_numbers(std::size_t{2} * 2100, 2);
  std::vector<double> x(b.size());
  bool armed = true;
  const auto strike = [&](std::int64_t /*done*/, std::int64_t /*total*/) {
    if (std::exchange(armed, false)) daemon.restart();
  };
  session.solve(b, x, {.control = {.progress = strike}});
  EXPECT_EQ(count_misplaced(x), 0);
  armed = true;
  EXPECT_THAT([&] { session.solve(b, b, {.control = {.progress = strike}}); },
              fails_with(ErrorCode::unavailable, "overwritten b"));

  const std::vector<std::complex<double>> complex_b(b.size(), {2, 4});
  std::vector<std::complex<double>> complex_x(b.size());
  armed = true;
  session.solve(complex_b, complex_x, {.control = {.progress = strike}});
  EXPECT_TRUE(
      std::ranges::all_of(complex_x, [](auto z) { return std::abs(z - std::complex(1., 2.)) < 1e-7; }));
}

TEST_P(Restart, RestoresTheLatestValuesAndNoOthers) {
  const Session session = restorable();
  matrix = scaled(20, 2);
  session.update(matrix.values);
  daemon.restart();
  EXPECT_THAT(solution(session), all_near(0.5));

  matrix = scaled(20, 4);
  daemon.restart();
  EXPECT_THAT([&] { solution(session); }, fails_with(ErrorCode::unavailable, "changed in place"));
  session.update(scaled(20, 8).values);
  EXPECT_THAT(solution(session), all_near(0.125));

  matrix = scaled(20, 8);
  EXPECT_THAT([&] { session.update(std::vector<double>(3)); }, fails_with(ErrorCode::invalid_input));
  daemon.restart();
  EXPECT_THAT(solution(session), all_near(0.125));
}

TEST_P(Restart, NoticesOneChangedValueInALargeMatrix) {
  matrix = tridiagonal(600'000, 0);
  const Session session = restorable();
  daemon.restart();
  matrix.values.back() = 3;
  EXPECT_THAT([&] { return session.describe(); }, fails_with(ErrorCode::unavailable, "changed in place"));
  matrix.values.back() = 2;
  EXPECT_EQ(session.describe().matrix().rows(), 600'000);
}

TEST_P(Restart, IsAwaitedByThreadsThatThenShareOneUpload) {
  const Session session = restorable();
  daemon.kill();
  std::vector<std::future<std::vector<double>>> solves(4);
  for (auto& solve : solves) solve = std::async(std::launch::async, [&] { return solution(session); });
  std::this_thread::sleep_for(std::chrono::milliseconds(300));
  daemon.restart();
  for (auto& solve : solves) EXPECT_THAT(solve.get(), all_near(1));
  EXPECT_EQ(client.sessions().size(), 1);
}

TEST_P(Restart, IsAwaitedOnlyAsLongAsTheCallerAllows) {
  const Session session = restorable();
  settings.restart_wait = 0.2;
  const Client hasty(settings);
  daemon.kill();
  std::vector<double> x(20);
  const Control control{.deadline = std::chrono::steady_clock::now() + std::chrono::milliseconds(200)};
  EXPECT_THAT([&] { session.solve(ends(20), x, {.control = control}); },
              fails_with(ErrorCode::deadline_exceeded));
  EXPECT_THAT([&] { hasty.upload(matrix.view()); }, fails_with(ErrorCode::unavailable, settings.address));
}

TEST_P(Restart, DoesNotUndoADropOrTakeAnothersName) {
  const Session dropped = restorable();
  client.open(dropped.id()).drop();
  EXPECT_THAT([&] { solution(dropped); }, fails_with(ErrorCode::not_found));

  const Session kept = restorable("kept");
  const Session ousted = restorable("ousted");
  const Session ended = restorable();
  daemon.restart();
  ended.drop();
  EXPECT_THAT([&] { solution(ended); }, fails_with(ErrorCode::unavailable, "has restarted"));
  client.upload(scaled(20, 2).view(), {.name = "ousted"});
  EXPECT_THAT([&] { solution(ousted); }, fails_with(ErrorCode::unavailable, "already exists"));
  EXPECT_THAT(solution(kept), all_near(1));
  EXPECT_EQ(client.open("@kept").id(), kept.id());
  EXPECT_THAT(solution(client.open("@ousted")), all_near(0.5));
}

/// A killed process's listener can outlast its connections. This one takes the place of a dead daemon's, and
/// closes under the first call that follows a client's check that something listens.
std::jthread listen_while_dying(const std::string& path) {
  std::filesystem::remove(path);
  Descriptor listener(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
  const sockaddr_un where = unix_socket_address(path);
  const timeval patience{.tv_sec = 10};
  EXPECT_EQ(bind(listener.get(), reinterpret_cast<const sockaddr*>(&where), sizeof where), 0);
  EXPECT_EQ(listen(listener.get(), SOMAXCONN), 0);
  EXPECT_EQ(setsockopt(listener.get(), SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience), 0);
  return std::jthread([listener = std::move(listener)]() mutable {
    for (bool checked = false; listener;) {
      const Descriptor caller(accept(listener.get(), nullptr, nullptr));
      if (!caller || checked) listener = {};
      char first = 0;
      checked = read(caller.get(), &first, 1) == 0;
    }
  });
}

TEST(DyingDaemon, HasEndedAndIsNotMerelyOutOfReach) {
  const Csr matrix = tridiagonal(20);
  RestartableDaemon daemon;
  const Client client({.address = daemon.local()});
  const Session restorable = client.upload(matrix.view(), {.source = source_of(matrix)});
  const Session plain = client.upload(matrix.view());
  const std::string path = Address::parse(daemon.local()).path;
  daemon.kill();
  {
    const std::jthread dying = listen_while_dying(path);
    EXPECT_NO_THROW(restorable.drop());
  }
  const std::jthread dying = listen_while_dying(path);
  EXPECT_THAT([&] { return plain.describe(); }, fails_with(ErrorCode::unavailable, "has ended"));
}

TEST_P(Restart, OrAnEvictionLeavesAnAutomaticSessionUsable) {
  const Session session = client.find_or_upload(matrix.view(), {}, source_of(matrix));
  client.open(session.id()).drop();
  EXPECT_THAT(solution(session), all_near(1));
  daemon.restart();
  EXPECT_THAT(solution(session), all_near(1));
  EXPECT_EQ(client.find_or_upload(matrix.view()).id(), session.id());
}

/// Gives this process a private daemon of its own.
class OwnPrivateDaemon : public ::testing::Test {
 protected:
  void SetUp() override {
    setenv("XDG_RUNTIME_DIR", runtime_.path().c_str(), 1);
    unsetenv("WARMSOLVE_SERVER");
  }
  void TearDown() override { Client({.start_daemon = false}).stop(); }

 private:
  TemporaryDirectory runtime_;
};

TEST_F(OwnPrivateDaemon, IsStartedOnceAgainByLongLivedClients) {
  const Csr matrix = tridiagonal(20);
  const std::array<Client, 3> clients;
  std::vector<Session> sessions;
  sessions.reserve(clients.size());
  for (const Client& client : clients)
    sessions.push_back(client.upload(matrix.view(), {.source = source_of(matrix)}));
  const auto first = static_cast<pid_t>(clients[0].status().pid());
  ASSERT_EQ(kill(first, SIGKILL), 0);
  ASSERT_TRUE(eventually([] { return !Address::private_socket().is_locked(); }));

  std::vector<std::future<std::vector<double>>> solves;
  solves.reserve(sessions.size());
  for (const Session& session : sessions) solves.push_back(std::async(std::launch::async, solution, session));
  for (auto& solve : solves) EXPECT_THAT(solve.get(), all_near(1));
  EXPECT_NE(clients[0].status().pid(), first);
  EXPECT_EQ(clients[0].status().sessions(), 3);
}

}  // namespace
}  // namespace warmsolve::testing
