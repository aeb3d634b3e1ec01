#include <tuple>

#include "tests/cli/fixture.hpp"

namespace warmsolve::testing {
namespace {

using ::testing::HasSubstr;
using Sessions = ServedCommandLine;

TEST_P(Sessions, ANamedSessionKeepsItsDefaultsUntilItIsDropped) {
  const Json uploaded = json({"upload", chain(50), "--name", "rod", "--pc", "none", "--max-iterations", "2"});
  EXPECT_EQ(uploaded["defaults"], (Json{{"pc", "none"}, {"max_iterations", 2}}));
  EXPECT_EQ(json({"solve", "@rod"}, 1)["iterations"], 2);
  const Json solved = json({"solve", "@rod", "--max-iterations", "100", "--rtol", "1e-12"});
  EXPECT_EQ(solved["session"], uploaded["id"]);
  EXPECT_EQ(solved["preconditioner"], "none");
  EXPECT_EQ(solved["warm"], true);
  EXPECT_LT(solved.at("error_norm"), 1e-8);

  EXPECT_THAT(run({"sessions"}).output, HasSubstr("@rod"));
  EXPECT_EQ(json({"status"})["sessions"], 1);
  expect_refusal({"drop", "rod"}, "write @rod");
  EXPECT_EQ(json({"drop", "@rod"})["dropped"], "@rod");
  EXPECT_EQ(json({"sessions"})["sessions"], Json::array());
  for (const char* command : {"solve", "info", "drop"}) expect_refusal({command, "@rod"}, "rod");
}

TEST_P(Sessions, ANameIsTakenOverOnlyOnRequest) {
  json({"upload", chain(5), "--name", "rod"});
  expect_refusal({"upload", chain(6), "--name", "rod"}, "already a session @rod; --replace");
  EXPECT_EQ(json({"info", "@rod"})["matrix"]["rows"], 5);
  json({"upload", chain(6), "--name", "@rod", "--replace"});
  EXPECT_EQ(json({"info", "@rod"})["matrix"]["rows"], 6);
}

TEST_P(Sessions, TheLastOfARepeatedOptionCounts) {
  const Json uploaded =
      json({"upload", chain(5), "--name", "a", "--rtol", "0.5", "--name", "b", "--rtol", "0.25"});
  EXPECT_EQ(uploaded["name"], "b");
  EXPECT_EQ(uploaded["defaults"]["rtol"], 0.25);
}

TEST_P(Sessions, InfoAnalysesAFileWhoseSessionIsDroppedById) {
  const Json info = json({"info", chain(10)});
  EXPECT_EQ(info["matrix"]["entries"], 28);
  EXPECT_EQ(info["matrix"]["symmetric"], true);
  EXPECT_EQ(info["matrix"]["diagonal_sign"], "positive");
  json({"drop", info.at("id")});
  EXPECT_EQ(json({"status"})["sessions"], 0);
}

TEST_P(Sessions, InfoShowsTheMultigridLevels) {
  json({"upload", generated("laplace2d", 100), "--name", "plate", "--pc", "amg"});
  const Json multigrid = json({"info", "@plate"})["preconditioners"].at(0);
  EXPECT_GE(multigrid["levels"].size(), 2);
  EXPECT_GT(multigrid.at("operator_complexity"), 1);
  const std::string shown = run({"info", "@plate"}).output;
  for (const char* part :
       {"10,000 x 10,000", "pc=amg", "operator complexity 1.", "level", "49,600", "memory"}) {
    EXPECT_THAT(shown, HasSubstr(part));
  }
}

TEST_P(Sessions, TheFirstSolveShowsASetUpThatTheUploadWaitedFor) {
  json({"upload", generated("laplace3d", 40), "--name", "cube", "--pc", "amg"});
  const Words command{"solve", "@cube", "--max-iterations", "0", "--repeat", "1"};
  EXPECT_THAT(run(command).output, ::testing::ContainsRegex("setup [ .0-9]+ earlier, not in the total"));
  EXPECT_THAT(run(command).output, ::testing::Not(HasSubstr("setup")));
}

INSTANTIATE_TEST_SUITE_P(Devices, Sessions, each_device(), device_name);

class OwnDaemon : public ::testing::Test, public CommandLine {
 protected:
  void TearDown() override { std::ignore = run({"stop"}); }
};

TEST_F(OwnDaemon, StartsOnFirstUseAndStaysUntilStopped) {
  expect_refusal({"status"}, path(""), 3);
  EXPECT_EQ(json({"solve", chain(10)})["warm"], false);
  EXPECT_EQ(json({"solve", chain(10)})["warm"], true);
  EXPECT_THAT(run({"status"}).output, HasSubstr("1 session, 0 requests"));
  EXPECT_THAT(json({"stop"})["stopped"].get<std::string>(), HasSubstr(path("")));
  expect_refusal({"status"}, path(""), 3);
  EXPECT_EQ(json({"solve", chain(10)})["warm"], false);
}

TEST_F(OwnDaemon, LackOfMemoryIsStatusThree) {
  const Daemon small("cpu", {"--memory-limit", "1MiB"});
  expect_refusal({"solve", generated("laplace2d", 300), "--server", small.address()}, "memory", 3);
}

}  // namespace
}  // namespace warmsolve::testing
