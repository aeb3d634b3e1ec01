// --log-view and `metrics`.

#include "tests/cli/fixture.hpp"

namespace warmsolve::testing {
namespace {

using ::testing::ContainsRegex;
using ::testing::HasSubstr;
using ::testing::Not;

using MeasuringCommands = ServedCommandLine;
INSTANTIATE_TEST_SUITE_P(Devices, MeasuringCommands, each_device(), device_name);

Json event(const Json& reply, const std::string& name) {
  for (const Json& row : reply["log"]["events"]) {
    if (row["name"] == name) return row;
  }
  return Json::object();
}

TEST_P(MeasuringCommands, ShowTheEventsOfASolveAndOfAProduct) {
  const Words solve{"solve", chain(50),          "--method", "cg",        "--pc",
                    "sor",   "--max-iterations", "4",        "--log-view"};
  const Json cold = json(solve, 1);
  EXPECT_EQ(event(cold, "MatMult")["flops"], 4 * (2 * 148 + 2 * 50));
  EXPECT_EQ(event(cold, "MatMult").contains("device_ms"), GetParam() == "cuda");
  EXPECT_THAT(cold["log"]["bound"], ::testing::AnyOf("transfer", "launch-latency", "bandwidth", "set-up"));
  // The command uploaded the matrix itself, so all of the outermost events lie within its total.
  double outermost_ms = 0;
  for (const Json& row : cold["log"]["events"])
    outermost_ms += row["depth"] == 0 ? row["wall_ms"].get<double>() : 0;
  EXPECT_TRUE(event(cold, "MatAssembly").contains("wall_ms"));
  EXPECT_LE(outermost_ms, cold["timing_ms"]["total"]);

  const std::string text = run(solve).output;
  EXPECT_THAT(text, ContainsRegex("\n  event +count +wall ms .*GFLOP/s +GB/s"));
  EXPECT_THAT(text, ContainsRegex("\n  KSPSolve +1 .*\n    PCApply +4 .*\n      MatSolve \\(fused\\) +4 "));
  EXPECT_THAT(text, ContainsRegex("\n  CopyFromDevice +1 [^\n]*\nBounded by [^\n]*\\.\n$"));

  const Words multiply{"multiply", chain(50), vectors("x.npy", std::vector<double>(100, 1), 2), "--log-view"};
  EXPECT_EQ(event(json(multiply), "MatMult")["flops"], 2 * 2 * 148);
  EXPECT_THAT(run(multiply).output, ContainsRegex("\n  MatMult +2 "));
  EXPECT_FALSE(json({"solve", chain(50)}).contains("log"));
}

TEST_P(MeasuringCommands, ShowTheMetricsOfASessionAndOfTheDaemon) {
  EXPECT_EQ(json({"metrics"})["failures"], Json::object());
  json({"upload", chain(50), "--name", "a", "--method", "cg", "--pc", "jacobi"});
  json({"solve", "@a", "--max-iterations", "2", "--repeat", "3"}, 1);
  json({"solve", chain(20, "other.mtx")});

  const Json own = json({"metrics", "@a"});
  EXPECT_EQ(own["name"], "a");
  EXPECT_EQ(own["iterations"], 6);
  EXPECT_EQ(own["failures"], (Json{{"max-iterations", 3}}));
  EXPECT_EQ(own["timing_ms"]["solve"]["count"], 3);
  EXPECT_EQ(own["saved"]["requests"], 2);
  EXPECT_EQ(json({"metrics"})["solves"], 4);

  const std::string text = run({"metrics", "@a"}).output;
  EXPECT_THAT(text, ::testing::StartsWith("Session @a ("));
  EXPECT_THAT(text, ContainsRegex("not converged +3 \\(3 max-iterations\\)\n"));
  EXPECT_THAT(text, ContainsRegex("\n  solve +3 "));
  EXPECT_THAT(run({"metrics"}).output, ContainsRegex("^The daemon, over .*solves +4, "));
}

TEST_P(MeasuringCommands, KeepAnOddNameAsText) {
  for (const std::string name : {"@\x1b[2Jclear", "@two\nlines", "@{}{0:n}%s", "@\"} 1 #", "@\xff"}) {
    const Finished finished = run({"metrics", name});
    EXPECT_EQ(finished.status, 2) << finished.errors;
    EXPECT_EQ(std::ranges::count_if(finished.errors, [](unsigned char c) { return c < ' '; }), 1)
        << finished.errors;
    EXPECT_TRUE(json({"metrics", name}, 2).contains("error"));
    EXPECT_EQ(run({"upload", chain(5), "--name", name}).status, 2);
  }
  EXPECT_THAT(run({"metrics", "@{}{0:n}%s"}).errors, HasSubstr("{}{0:n}%s"));
  EXPECT_THAT(run({"metrics"}).output, Not(HasSubstr("{")));
}

}  // namespace
}  // namespace warmsolve::testing
