#include <sched.h>

#include <fstream>
#include <list>
#include <set>

#include "tests/support/served.hpp"

namespace warmsolve::testing {
namespace {

namespace fs = std::filesystem;
using ::testing::HasSubstr;

/// Gives its clients a runtime directory of their own.
class PrivateDaemon : public ::testing::Test {
 protected:
  void TearDown() override {
    if (fs::is_socket(directory() / "socket")) stop();
  }

  [[nodiscard]] fs::path runtime() const { return runtime_.path(); }
  [[nodiscard]] fs::path directory() const { return runtime() / "warmsolve"; }
  [[nodiscard]] std::vector<std::string> environment() const {
    return {"XDG_RUNTIME_DIR=" + runtime().string(), "WARMSOLVE_SERVER",
            "PATH=" + (runtime() / "bin").string()};
  }
  void stop() const { Client({.address = "unix:" + (directory() / "socket").string()}).stop(); }

  /// Runs a client that is to fail as unable to reach its daemon, and returns its message.
  [[nodiscard]] std::string failure_of(const std::string& client) const {
    Process process({client}, environment());
    EXPECT_EQ(process.wait(), 3);
    return process.errors();
  }

 private:
  TemporaryDirectory runtime_;
};

TEST_F(PrivateDaemon, IsStartedOnceByRacingClientsAndAgainAfterAStop) {
  std::list<Process> clients;
  for (int i = 0; i < 6; ++i) clients.emplace_back(std::vector{program("probe_client")}, environment());
  std::set<std::string> pids;
  for (Process& client : clients) {
    ASSERT_EQ(client.wait(), 0) << client.errors();
    pids.insert(client.output());
  }
  ASSERT_EQ(pids.size(), 1);
  EXPECT_EQ(fs::status(directory()).permissions(), fs::perms::owner_all);
  const fs::path descriptors = "/proc/" + std::to_string(std::stoi(*pids.begin())) + "/fd";
  EXPECT_EQ(fs::read_symlink(descriptors / "0"), "/dev/null");
  EXPECT_EQ(fs::read_symlink(descriptors / "1"), directory() / "daemon.log");

  stop();
  Process later({program("probe_client")}, environment());
  ASSERT_EQ(later.wait(), 0) << later.errors();
  EXPECT_FALSE(pids.contains(later.output()));
}

TEST_F(PrivateDaemon, IsNotBoundToTheCoresOfTheClientThatStartsIt) {
  cpu_set_t own;
  ASSERT_EQ(sched_getaffinity(0, sizeof own, &own), 0);
  if (CPU_COUNT(&own) == 1) GTEST_SKIP() << "there is only one core";
  Process client({"/usr/bin/taskset", "-c", std::to_string(sched_getcpu()), program("probe_client")},
                 environment());
  ASSERT_EQ(client.wait(), 0) << client.errors();
  cpu_set_t daemons;
  ASSERT_EQ(sched_getaffinity(std::stoi(client.output()), sizeof daemons, &daemons), 0);
  EXPECT_GE(CPU_COUNT(&daemons), CPU_COUNT(&own));
}

TEST_F(PrivateDaemon, IsNotTrustedInADirectoryThatOthersCanReach) {
  fs::create_directory(directory());
  fs::permissions(directory(), fs::perms::all);
  EXPECT_THAT(failure_of(program("probe_client")), HasSubstr("mode 700"));
}

TEST_F(PrivateDaemon, SaysWhyItDidNotStart) {
  fs::create_directory(directory());
  fs::permissions(directory(), fs::perms::owner_all);
  std::ofstream(directory() / "socket") << "in the way";
  EXPECT_THAT(failure_of(program("probe_client")), HasSubstr("is not a socket"));
}

TEST_F(PrivateDaemon, IsLookedForOnThePathWhenItIsNotBesideTheClient) {
  const fs::path client = runtime() / "probe_client";
  fs::copy_file(program("probe_client"), client);
  EXPECT_THAT(failure_of(client), HasSubstr("nor on PATH"));

  fs::create_directory(runtime() / "bin");
  fs::create_symlink(program("warmsolved"), runtime() / "bin" / "warmsolved");
  Process process({client}, environment());
  EXPECT_EQ(process.wait(), 0) << process.errors();
}

TEST_F(PrivateDaemon, IsNotStartedForANamedServer) {
  const std::string address = "unix:" + (runtime() / "absent").string();
  EXPECT_THAT([&] { return Client({.address = address}); }, fails_with(ErrorCode::unavailable, address));
  EXPECT_THAT([] { return Client({.address = "nonsense"}); },
              fails_with(ErrorCode::invalid_input, "HOST:PORT"));
}

}  // namespace
}  // namespace warmsolve::testing
