#include "solvers/choice/ageing.hpp"

#include <gtest/gtest.h>

namespace warmsolve::solvers {
namespace {

/// A refresh costs 20 iterations and a rebuild 50. A new preconditioner takes 8 for 8 digits.
Ageing seasoned() {
  Ageing ageing(20, 50);
  ageing.record(Age::current, 8, 8);
  return ageing;
}

TEST(Ageing, RefreshIsDueOnceTheLossesReachItsCost) {
  Ageing ageing = seasoned();
  for (int solve = 0; solve < 4; ++solve) {
    EXPECT_EQ(ageing.due(Age::old_numbers), Renewal::none);
    ageing.record(Age::old_numbers, 9, 4);
  }
  EXPECT_EQ(ageing.due(Age::old_numbers), Renewal::refresh);
  ageing.renewed(Renewal::refresh);
  EXPECT_EQ(ageing.due(Age::old_numbers), Renewal::none);
}

TEST(Ageing, SolvesThatMerelyVaryCallForNothing) {
  Ageing ageing = seasoned();
  for (int solve = 0; solve < 1000; ++solve) ageing.record(Age::old_numbers, solve % 2 == 0 ? 10 : 6, 8);
  EXPECT_EQ(ageing.due(Age::old_numbers), Renewal::none);
}

TEST(Ageing, WhatARefreshDoesNotMendCountsTowardsARebuild) {
  Ageing ageing = seasoned();
  ageing.renewed(Renewal::refresh);
  for (int solve = 0; solve < 5; ++solve) {
    EXPECT_EQ(ageing.due(Age::old_numbers), Renewal::none);
    ageing.record(solve == 0 ? Age::old_structure : Age::old_numbers, 18, 8);
  }
  EXPECT_EQ(ageing.due(Age::old_structure), Renewal::rebuild);

  // The matrix has only become harder, which a second rebuild would not help.
  ageing.renewed(Renewal::rebuild);
  ageing.record(Age::current, 18, 8);
  for (int solve = 0; solve < 100; ++solve) ageing.record(Age::old_numbers, 18, 8);
  EXPECT_EQ(ageing.due(Age::old_numbers), Renewal::none);
}

TEST(Ageing, FailureCallsForTheNextRenewalInTurn) {
  Ageing ageing = seasoned();
  ageing.condemn(Age::old_numbers);
  EXPECT_EQ(ageing.due(Age::old_numbers), Renewal::refresh);
  ageing.renewed(Renewal::refresh);
  ageing.condemn(Age::old_structure);
  EXPECT_EQ(ageing.due(Age::old_structure), Renewal::rebuild);
  EXPECT_EQ(ageing.due(Age::current), Renewal::none);
}

}  // namespace
}  // namespace warmsolve::solvers
