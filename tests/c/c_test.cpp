// Runs the programs in C and Fortran against a real daemon.

#include <gmock/gmock.h>

#include <sstream>

#include "tests/support/daemon.hpp"

namespace warmsolve::testing {
namespace {

using ::testing::HasSubstr;

class CInterface : public DeviceTest {};
INSTANTIATE_TEST_SUITE_P(Devices, CInterface, each_device(), device_name);

TEST_P(CInterface, PassesItsCasesAndLeavesNoSession) {
  const Daemon daemon(GetParam());
  Process cases({program("c_cases")}, {"WARMSOLVE_SERVER=" + daemon.address()});
  ASSERT_EQ(cases.wait(), 0) << cases.errors();
  const std::string output = cases.output();
  EXPECT_THAT(output, ::testing::ContainsRegex("^warmsolve [0-9]+\\.[0-9]+\\.[0-9]+\n."));
  const std::string left = output.substr(output.find('\n') + 1);
  EXPECT_TRUE(eventually([&] {
    Process list({program("warmsolve"), "sessions", "--json", "--server", daemon.address()});
    return list.wait() == 0 && list.output().find(left) == std::string::npos;
  }));
}

TEST_P(CInterface, ServesFortran) {
  if (!std::filesystem::exists(program("fortran_cases"))) GTEST_SKIP() << "no Fortran compiler";
  const Daemon daemon(GetParam());
  const std::vector<std::string> environment{"WARMSOLVE_SERVER=" + daemon.address()};
  Process cases({program("fortran_cases")}, environment);
  EXPECT_EQ(cases.wait(), 0) << cases.errors();
  EXPECT_EQ(cases.output(), "passed\n");

  Process uncaught({program("fortran_cases"), "fail"}, environment);
  EXPECT_EQ(uncaught.wait(), 1);
  EXPECT_THAT(uncaught.errors(), ::testing::ContainsRegex("warmsolve: .*absent"));
}

TEST(CLibrary, SaysWhenNoDaemonAnswers) {
  const TemporaryDirectory directory;
  Process cases({program("c_cases")}, {"WARMSOLVE_SERVER=unix:" + (directory.path() / "socket").native()});
  EXPECT_EQ(cases.wait(), 1);
  EXPECT_THAT(cases.errors(), HasSubstr("no daemon answers"));
}

TEST(CLibrary, ExportsOnlyItsOwnFunctions) {
  Process nm({"nm", "--dynamic", "--defined-only", program("../lib/libwarmsolve.so.0")});
  ASSERT_EQ(nm.wait(), 0) << nm.errors();
  EXPECT_THAT(nm.output(), HasSubstr(" T warmsolve_solve@@WARMSOLVE_0\n"));
  std::istringstream lines(nm.output());
  for (std::string line; std::getline(lines, line);)
    EXPECT_THAT(line, ::testing::AnyOf(HasSubstr(" T warmsolve_"), HasSubstr(" A WARMSOLVE_")));
}

}  // namespace
}  // namespace warmsolve::testing
