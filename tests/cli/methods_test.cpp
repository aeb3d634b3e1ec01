// Methods and preconditioners by name, what is reported of them, and the monitor.
#include <fmt/format.h>

#include <csignal>

#include "tests/cli/fixture.hpp"
#include "tests/cli/reference.hpp"

namespace warmsolve::testing {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;
using Methods = ServedCommandLine;

TEST_P(Methods, EachNameReachesTheSolver) {
  const std::string a = generated("laplace2d", 12);
  const io::SparseMatrix matrix = io::read_system(a).matrix;
  const auto check = [&](const char* method, const char* pc) {
    SCOPED_TRACE(fmt::format("{} with {}", method, pc));
    const Json result = json({"solve", a, "--method", method, "--pc", pc, "-o", path("x.npy")});
    EXPECT_EQ(result["method"], method);
    EXPECT_EQ(result["preconditioner"], pc);
    EXPECT_LT(worst_relative_residual(matrix, row_sums(matrix), io::read_block(path("x.npy"))), 1.01e-8);
  };
  for (const char* method : {"gmres", "fgmres", "bicgstab", "minres"}) check(method, "jacobi");
  for (const char* pc : {"block-jacobi", "chebyshev", "sor", "icc", "ilu"}) check("gmres", pc);
}

TEST_P(Methods, AutoSolvesANonsymmetricSystem) {
  const Json result = json({"solve", generated("convection", 6)});
  EXPECT_NE(result["method"], "cg");
  EXPECT_LT(result.at("error_norm"), 1e-5);
}

TEST_P(Methods, TheOrderingIsReported) {
  const std::string a = generated("laplace2d", 12);
  for (const std::string ordering : {"natural", "multicolor"}) {
    const Words command{"solve", a, "--pc", "icc", "--ordering", ordering};
    const Json result = json(command);
    EXPECT_EQ(result["ordering"], ordering);
    EXPECT_EQ(result["shift"], 0);
    EXPECT_THAT(run(command).output, HasSubstr("icc (" + ordering + " order)"));
  }
}

TEST_P(Methods, AShiftIsReportedBySolveAndInfo) {
  const std::string a =
      market("a.mtx",
             "coordinate real symmetric\n4 4 8\n1 1 3\n2 1 -2\n4 1 2\n2 2 3\n3 2 -2\n3 3 3\n4 3 -2\n4 4 3\n");
  const Words command{"solve", a, "--pc", "icc", "--ordering", "natural"};
  const Json result = json(command);
  EXPECT_GT(result.at("shift"), 0);
  EXPECT_LT(result.at("error_norm"), 1e-6);
  const std::string note = result.at("notes").at(0);
  const auto tells = AllOf(HasSubstr("icc (natural order, shift "), HasSubstr(note));
  EXPECT_THAT(run(command).output, tells);
  EXPECT_THAT(run({"info", a}).output, tells);
  EXPECT_EQ(json({"info", a})["preconditioners"].at(0)["shift"], result["shift"]);
}

TEST_P(Methods, TheMonitorPrintsTheHistoryAndKeepsJsonClean) {
  Words command{"solve", chain(20), "--pc", "none", "--monitor", "--repeat", "2"};
  const Finished shown = run(command);
  command.insert(command.end(), {"--history", "--json"});
  const Finished both = run(command);
  const Json result = Json::parse(both.output);
  std::string lines;
  for (int iteration = 0; const double norm : result["columns"][0]["history"]) {
    lines += fmt::format("iteration {:>4}  residual {:.6e}\n", iteration++, norm);
  }
  EXPECT_THAT(lines, HasSubstr("iteration   10"));
  EXPECT_EQ(both.errors, lines);
  EXPECT_THAT(shown.output, ::testing::StartsWith(lines + "Converged"));
}

TEST_P(Methods, TheMonitorsLinesComeWhileTheSolveRunsAndItsReaderMayVanish) {
  json({"upload", chain(1'000'000, "long.npz"), "--name", "long", "--pc", "none", "--max-iterations",
        "1000000000"});
  for (const char* way : {"shared-memory", "stream"}) {
    Process solving = start({"solve", "@long", "--monitor", "--path", way});
    EXPECT_TRUE(eventually([&] { return solving.output().find("iteration    5") != std::string::npos; }));
    EXPECT_EQ(json({"info", "@long"})["solves"], 0);
    solving.signal(SIGKILL);
    EXPECT_TRUE(eventually([&] { return json({"status"})["requests"] == 0; }));
    EXPECT_TRUE(eventually([&] { return json({"status"})["host_memory_used"] == 0; }));
  }
}

INSTANTIATE_TEST_SUITE_P(Devices, Methods, each_device(), device_name);

}  // namespace
}  // namespace warmsolve::testing
