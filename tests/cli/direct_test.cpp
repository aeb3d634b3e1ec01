// The direct method and the automatic choice, as the command line shows them.

#include "tests/cli/fixture.hpp"

namespace warmsolve::testing {
namespace {

using ::testing::HasSubstr;
using Factoring = ServedCommandLine;

TEST_P(Factoring, FactorsStayInTheSession) {
  json({"upload", generated("laplace2d", 40), "--name", "plate", "--method", "direct"});
  const Json cold = json({"solve", "@plate"});
  EXPECT_EQ(cold.at("method"), "direct");
  EXPECT_EQ(cold.at("iterations"), 1);
  EXPECT_EQ(cold.at("choice"), "");
  EXPECT_LT(cold.at("error_norm"), 1e-11);
  EXPECT_EQ(json({"solve", "@plate"}).at("warm"), true);

  const std::string library = cold.at("factors");
  EXPECT_THAT(run({"solve", "@plate"}).output, HasSubstr("direct, factors by " + library));
  EXPECT_THAT(run({"info", "@plate"}).output, HasSubstr("Factors by " + library));
  expect_refusal({"solve", "@plate", "--pc", "ilu"}, "takes no preconditioner");
}

TEST_P(Factoring, SingularMatrixIsAResultAndNamesARow) {
  const std::string a = market("a.mtx", "coordinate real symmetric\n2 2 3\n1 1 1\n2 1 2\n2 2 4\n");
  const Json reply = json({"solve", a, vectors("b.npy", {1, 0})}, 1);
  EXPECT_EQ(reply.at("reason"), "singular");
  EXPECT_THAT(reply.at("message").get<std::string>(), HasSubstr("counting from 0"));
}

TEST_P(Factoring, AutoSaysWhy) {
  EXPECT_THAT(run({"solve", chain(10)}).output, HasSubstr("why"));
}

TEST_P(Factoring, WhatCannotFitIsRefusedWithItsSize) {
  const Daemon small(GetParam(), {"--memory-limit", "48MiB", "--host-memory-limit", "32MiB"});
  use_server(small.address());
  const std::string cube = generated("laplace3d", 36);
  expect_refusal({"solve", cube, "--method", "direct"}, "would not fit", 3);
  EXPECT_EQ(json({"solve", cube, "--method", "cg"}).at("converged"), true);
}

TEST_P(Factoring, WithoutCudssTheHostFactors) {
  const Daemon plain(GetParam(), {}, {"WARMSOLVE_CUDSS=off"});
  use_server(plain.address());
  const Json reply = json({"solve", generated("cavity", 12), "--method", "direct"});
  EXPECT_EQ(reply.at("factors"), "mumps");
  EXPECT_LT(reply.at("relative_residual"), 1e-12);
}

INSTANTIATE_TEST_SUITE_P(Devices, Factoring, each_device(), device_name);

}  // namespace
}  // namespace warmsolve::testing
