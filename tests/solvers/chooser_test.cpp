// The first choice on an H200, from the traits of model problems. No device is needed.

#include "solvers/choice/chooser.hpp"

#include <gtest/gtest.h>

namespace warmsolve::solvers {
namespace {

/// The Dirichlet Laplacian, in natural order.
Traits laplacian(std::int64_t side, int axes) {
  const std::int64_t plane = axes == 2 ? side : side * side;
  const std::int64_t rows = plane * side;
  const std::int64_t entries = (2 * axes + 1) * rows;
  return {.info = {.rows = rows,
                   .columns = rows,
                   .entries = entries,
                   .symmetric = true,
                   .hermitian = true,
                   .longest_row = 2 * axes + 1,
                   .packed_bytes = 4 * entries},
          .dominance = 1,
          .mean_row_sum = 2.0 * axes / static_cast<double>(side) / (4 * axes - 1),
          .mean_span = 2 * static_cast<double>(plane),
          .largest_inverted = 1600,
          .speeds = {true, 3.85e9, 2.7e-3}};
}

std::string first_choice(const Traits& traits, std::int64_t solves) {
  const SolveOptions options{.expected_solves = solves};
  Chooser chooser(traits, options);
  chooser.begin(options, [](const Route&) { return false; });
  const Route& route = *chooser.next();
  return route.is_direct() ? route.factored_by() : route.preconditioner;
}

TEST(Chooser, LargeMeshesGoStraightToMultigrid) {
  for (const std::int64_t solves : {1, 1000}) {
    for (const Traits& traits : {laplacian(800, 2), laplacian(128, 3), laplacian(256, 3)})
      EXPECT_EQ(first_choice(traits, solves), "amg") << traits.info.rows << " rows, " << solves << " solves";
  }
}

TEST(Chooser, SmallMeshesFollowTheExpectedSolves) {
  EXPECT_EQ(first_choice(laplacian(100, 2), 1), "chebyshev");
  EXPECT_EQ(first_choice(laplacian(100, 2), 20), "amg");
  EXPECT_EQ(first_choice(laplacian(5, 2), 1), "mumps");
}

TEST(Chooser, AMeshWithAHubTriesJacobiBeforeAnAnalysis) {
  Traits traits = laplacian(700, 2);
  traits.mean_row_sum = 1e-4;
  traits.info.longest_row = traits.info.rows;
  EXPECT_EQ(first_choice(traits, 9), "jacobi");
}

TEST(Chooser, AnIterationOpensBeforeAnAnalysisUnlessTheLimitIsMeantToBind) {
  Traits traits = laplacian(300, 2);
  traits.indefinite = true;
  traits.info.zero_diagonals = traits.info.rows / 3;
  for (const std::int64_t limit : {10000, 10}) {
    const SolveOptions options{.max_iterations = limit, .expected_solves = 1};
    Chooser chooser(traits, options);
    chooser.begin(options, [](const Route&) { return false; });
    chooser.allow_first_try();
    EXPECT_EQ(chooser.next()->method, limit > 10 ? "minres" : "direct");
    const auto rival = chooser.overlapping_rival();
    EXPECT_EQ(rival && rival->overlap.at_once && rival->route.factoring == Factoring::cudss, limit > 10);
  }
}

TEST(Chooser, ZerosOnTheDiagonalCallForFactorsOnTheHostOnlyIfSmall) {
  for (const auto& [side, library] : {std::pair{20, "mumps"}, {300, "cudss"}}) {
    Traits traits = laplacian(side, 2);
    traits.indefinite = true;
    traits.info.zero_diagonals = traits.info.rows / 3;
    EXPECT_EQ(first_choice(traits, 1), library);
  }
}

TEST(Chooser, ARouteThatConvergedIsNotSaidToHaveFallenShort) {
  for (const bool converged : {true, false}) {
    const SolveOptions once{.expected_solves = 1};
    Chooser chooser(laplacian(100, 2), once);
    chooser.begin(once, [](const Route&) { return false; });
    const Route first = *chooser.next();
    chooser.ended(100, 8, converged);
    chooser.begin({.expected_solves = 1000}, [&](const Route& route) { return route == first; });
    const Route second = *chooser.next();
    ASSERT_NE(second, first);
    EXPECT_EQ(chooser.reason(second).ends_with("fell short"), !converged);
  }
}

TEST(Chooser, ASeparatorThatCostsMoreThanIteratingSparesTheAnalysis) {
  for (const auto& [separator, pays] : {std::pair{10.0, true}, {1.5e5, false}}) {
    const SolveOptions options{.expected_solves = 1};
    Traits traits = laplacian(400, 2);
    traits.indefinite = true;
    traits.info.zero_diagonals = traits.info.rows / 3;
    Chooser chooser(traits, options);
    chooser.begin(options, [](const Route&) { return false; });
    ASSERT_TRUE(chooser.next()->is_direct());
    const double entries = separator * separator;
    EXPECT_EQ(chooser.may_pay({.entries = static_cast<std::int64_t>(entries), .flops = entries * separator}),
              pays);
    EXPECT_EQ(chooser.next()->is_direct(), pays);
  }
}

/// The route that follows the first, which was too large to be set up.
std::optional<Route> after_too_large(const Traits& traits, const SolveOptions& options) {
  Chooser chooser(traits, options);
  chooser.begin(options, [](const Route&) { return false; });
  chooser.next();
  chooser.could_not_set_up(Error(Fault::too_large, "it does not fit"));
  const Route* next = chooser.next();
  return next != nullptr ? std::optional(*next) : std::nullopt;
}

TEST(Chooser, WhatIsTooLargeRulesOutOnlyALibrarysOtherFactors) {
  Traits traits = laplacian(300, 2);
  EXPECT_EQ(after_too_large(traits, {.method = "direct"}), (Route{"direct", "none", Factoring::mumps}));
  traits.info.symmetric = traits.info.hermitian = false;
  EXPECT_EQ(after_too_large(traits, {.preconditioner = "ilu"}), (Route{"bicgstab", "ilu"}));
}

}  // namespace
}  // namespace warmsolve::solvers
