#include <fcntl.h>
#include <unistd.h>

#include <cmath>
#include <csignal>

#include "tests/cli/fixture.hpp"
#include "tests/cli/reference.hpp"

namespace warmsolve::testing {
namespace {

using ::testing::DoubleNear;
using ::testing::HasSubstr;
using ::testing::Pointwise;
using Solve = ServedCommandLine;

TEST_P(Solve, AFileIsColdAndThenItsContentsAreWarm) {
  const Json cold = json({"solve", chain(10), "--rtol", "1e-12", "--norm", "true", "--precision", "double"});
  EXPECT_EQ(cold["converged"], true);
  EXPECT_EQ(cold["reason"], "rtol");
  EXPECT_EQ(cold["method"], "direct");
  EXPECT_TRUE(cold["device"].get<std::string>().starts_with(GetParam()));
  EXPECT_LT(cold.at("error_norm"), 1e-10);
  EXPECT_EQ(cold["warm"], false);
  const Json& times = cold["timing_ms"];
  EXPECT_GT(times.at("setup"), 0);
  double stages = 0;
  for (const char* stage : {"queue", "upload", "setup", "to_device", "solve", "from_device"}) {
    stages += times.at(stage).get<double>();
  }
  EXPECT_GE(times.at("total"), stages);
  EXPECT_EQ(times.contains("solve_device"), GetParam() == "cuda");

  const Json warm = json({"solve", chain(10, "copy.mtx")});
  EXPECT_EQ(warm["warm"], true);
  EXPECT_EQ(warm["session"], cold["session"]);
  EXPECT_EQ(warm["timing_ms"]["setup"], 0);
  EXPECT_EQ(warm["transfers"]["path"], "shared-memory");
  for (const char* way : {"to_device", "from_device"}) {
    EXPECT_EQ(warm["transfers"][way]["count"], 1);
    EXPECT_EQ(warm["transfers"][way]["bytes"], 80);
  }
  EXPECT_EQ(json({"solve", chain(11)})["warm"], false);
}

TEST_P(Solve, ManyColumnsGoByEitherPathIntoEitherFormat) {
  const std::string b = vectors("b.npy", {1, 0, 1, 0, 0, 0, 0, 0, 4}, 3);
  for (const auto& [way, output] : {std::pair{"shared-memory", "x.npy"}, std::pair{"stream", "x.mtx"}}) {
    const Json result = json({"solve", chain(3), b, "--path", way, "-o", path(output)});
    EXPECT_EQ(result["transfers"]["path"], way);
    EXPECT_EQ(result["columns"].size(), 3);
    EXPECT_FALSE(result.contains("error_norm"));
    const io::DenseBlock x = io::read_block(path(output));
    EXPECT_EQ(x.columns, 3);
    EXPECT_THAT(x.values, Pointwise(DoubleNear(1e-7), {1, 1, 1, 0, 0, 0, 1, 2, 3}));
  }
}

TEST_P(Solve, VectorsMustFitTheMatrix) {
  const std::string a = chain(3);
  const std::string row = vectors("row.mtx", {0, 0, 4}, 3);
  const std::string exact = vectors("exact.npy", {1, 2, 3});
  EXPECT_EQ(json({"solve", a, row, "--guess", exact})["iterations"], 0);
  EXPECT_GT(json({"solve", a, row, "--guess", "zero"}).at("iterations"), 0);
  const std::string wide = vectors("wide.npy", {1, 2, 3, 4, 5, 6}, 3);
  expect_refusal({"solve", a, wide},
                 "wide.npy: this is 2 x 3, but the matrix has 3 rows; each vector must be");
  expect_refusal({"solve", a, "--guess", vectors("two.npy", {1, 2, 3, 4, 5, 6}, 2)},
                 "two.npy: the guess has 2 columns");
}

TEST_P(Solve, NotConvergingIsStatusOneAndStillGivesX) {
  const Words command{"solve", chain(100),  "--pc", "none",       "--max-iterations",
                      "3",     "--history", "-o",   path("x.npy")};
  const Json result = json(command, 1);
  EXPECT_EQ(result["converged"], false);
  EXPECT_EQ(result["reason"], "max-iterations");
  EXPECT_EQ(result["columns"][0]["history"].size(), 4);
  double squares = 0;
  for (const double value : io::read_block(path("x.npy")).values) squares += std::pow(value - 1, 2);
  EXPECT_NEAR(result.at("error_norm"), std::sqrt(squares), 1e-12);

  const Finished shown = run(command);
  EXPECT_THAT(shown.output, HasSubstr("Not converged (max-iterations) after 3 iterations"));
  EXPECT_THAT(shown.errors, HasSubstr("not converged: "));
}

TEST_P(Solve, AnUnsuitableMatrixIsBadInputAndWritesNothing) {
  expect_refusal({"solve", generated("convection", 4), "--method", "cg", "-o", path("x.npy")},
                 "not symmetric");
  EXPECT_FALSE(std::filesystem::exists(path("x.npy")));
}

TEST_P(Solve, RepeatsGiveMediansAndKeepTheFirstSolvesCosts) {
  const std::string a = generated("laplace2d", 20);
  const Json result = json({"solve", a, "--repeat", "5"});
  EXPECT_EQ(result["warm"], true);
  EXPECT_EQ(result["timing_ms"]["setup"], 0);
  EXPECT_GT(result["first_timing_ms"].at("setup"), 0);
  EXPECT_LT(result["spread_ms"].at(0), result["timing_ms"].at("total"));
  EXPECT_GT(result["spread_ms"].at(1), result["timing_ms"].at("total"));
  EXPECT_EQ(json({"info", a})["solves"], 5);

  const Finished shown = run({"solve", a, "--repeat", "3"});
  for (const char* part : {"Converged (rtol)", "400 rows", "median of 3", "1 copy, 3.1 KiB", "total"}) {
    EXPECT_THAT(shown.output, HasSubstr(part));
  }
  EXPECT_EQ(shown.errors, "");
}

TEST_P(Solve, ArraysForMultigridTravelWithTheMatrix) {
  const std::string cube = generated("elasticity", 12);
  const Json plain = json({"solve", cube, "--pc", "amg"});
  const Json guided = json({"solve", cube, "--pc", "amg", "--coordinates", path("elasticity_coords.npy")});
  EXPECT_NE(guided["session"], plain["session"]);
  EXPECT_LT(guided.at("iterations"), plain.at("iterations"));
}

TEST_P(Solve, ANullSpaceIsAKeywordOrAFile) {
  const std::string a = write("free.mtx", "%%MatrixMarket matrix array real symmetric\n2 2\n1\n-1\n1\n");
  const std::string b = vectors("b.npy", {1, 0});
  EXPECT_EQ(json({"solve", a, b, "--nullspace", "constant"}, 1)["reason"], "inconsistent");
  const std::string signs = write("signs.mtx", "%%MatrixMarket matrix array real symmetric\n2 2\n1\n1\n1\n");
  EXPECT_EQ(json({"solve", signs, b, "--nullspace", vectors("null.npy", {1, -1})}, 1)["reason"],
            "inconsistent");
}

TEST_P(Solve, ATimeoutEndsALongSolveQuietly) {
  json({"upload", chain(1'000'000, "long.npz"), "--name", "long", "--pc", "none", "--max-iterations",
        "1000000000"});
  const Finished late = run({"solve", "@long", "--timeout", "0.5"});
  EXPECT_EQ(late.status, 1);
  EXPECT_THAT(late.errors, ::testing::MatchesRegex("warmsolve: [^\r\n]*deadline[^\r\n]*--timeout.\n"));
}

TEST_P(Solve, ATerminalShowsProgressAndCtrlCCancels) {
  json({"upload", chain(1'000'000, "long.npz"), "--name", "long", "--pc", "none", "--max-iterations",
        "1000000000"});
  const int terminal = posix_openpt(O_RDWR | O_NOCTTY | O_NONBLOCK | O_CLOEXEC);
  if (terminal < 0) GTEST_SKIP() << "this host has no pseudo-terminals";
  ASSERT_EQ(unlockpt(terminal), 0);
  std::string screen;
  const auto shows = [&](const char* text) {
    for (char c = 0; read(terminal, &c, 1) == 1;) screen += c;
    return screen.find(text) != std::string::npos;
  };

  Process solving =
      start({"solve", "@long", "-o", path("x.npy")}, {"sh", "-c", R"(exec "$@" 2>"$0")", ptsname(terminal)});
  EXPECT_TRUE(eventually([&] { return shows("solving @long"); })) << screen;
  solving.signal(SIGINT);
  EXPECT_EQ(solving.wait(), 1);
  EXPECT_TRUE(eventually([&] { return shows("cancelled"); })) << screen;
  close(terminal);
  EXPECT_FALSE(std::filesystem::exists(path("x.npy")));
  EXPECT_EQ(json({"solve", "@long", "--max-iterations", "2"}, 1)["iterations"], 2);
}

INSTANTIATE_TEST_SUITE_P(Devices, Solve, each_device(), device_name);

}  // namespace
}  // namespace warmsolve::testing
