#include "server/convert.hpp"

#include "tests/support/served.hpp"

namespace warmsolve::testing {
namespace {

TEST(SolverOptions, TakeEveryDeclaredOption) {
  const v1::Options given = options({{"method", "cg"},
                                     {"pc", "amg"},
                                     {"rtol", "0.5"},
                                     {"atol", "0.25"},
                                     {"max-iterations", "7"},
                                     {"relative-to", "initial"},
                                     {"nullspace", "constant"},
                                     {"expected-solves", "5"},
                                     {"block-size", "3"},
                                     {"amg-threshold", "0.125"},
                                     {"amg-sweeps", "2"},
                                     {"amg-precision", "full"},
                                     {"history", "true"}});
  ASSERT_EQ(given_options(given).size(), option_specs().size());

  const solvers::SolveOptions result = server::to_solver(given);
  EXPECT_EQ(result.method, "cg");
  EXPECT_EQ(result.preconditioner, "amg");
  EXPECT_EQ(result.rtol, 0.5);
  EXPECT_EQ(result.atol, 0.25);
  EXPECT_EQ(result.max_iterations, 7);
  EXPECT_EQ(result.relative_to, solvers::RelativeTo::initial);
  EXPECT_EQ(result.nullspace, solvers::NullspaceChoice::constant);
  EXPECT_EQ(result.expected_solves, 5);
  EXPECT_EQ(result.amg,
            (solvers::AmgOptions{
                .block_size = 3, .strength_threshold = 0.125, .sweeps = 2, .full_precision = true}));
  EXPECT_TRUE(result.keep_history);
}

TEST(SolverOptions, DefaultToWhatIsDeclared) {
  const solvers::SolveOptions result = server::to_solver(v1::Options());
  const auto declared = [](const char* name) {
    return std::ranges::find(option_specs(), name, &OptionSpec::name)->default_text;
  };
  EXPECT_EQ(std::to_string(result.max_iterations), declared("max-iterations"));
  EXPECT_EQ(std::to_string(result.expected_solves), declared("expected-solves"));
  EXPECT_FALSE(result.rtol || result.atol);
  EXPECT_EQ(result.amg, solvers::AmgOptions());
}

}  // namespace
}  // namespace warmsolve::testing
