// Solves by the inverses of the factors' diagonal blocks, and by substitution where those would be worse.

#include <functional>
#include <limits>

#include "tests/solvers/table.hpp"

namespace warmsolve::solvers::test {
namespace {

Table tabulated(const Scalars& scalars, int n, const std::function<Complex(int, int)>& entry) {
  Table table{scalars, Dense(n, Values(n))};
  for (int i = 0; i < n; ++i) {
    for (int j = 0; j < n; ++j) table.a[i][j] = entry(i, j);
    table.a[i] = scalars.rounded(table.a[i]);
  }
  return table;
}

/// Otherwise it holds the factors and at most an Index for each row.
bool holds_inverses(const System& system, const Table& table) {
  const std::int64_t n = table.rows();
  return system.info().preconditioners.at(0).bytes >
         n * n * static_cast<std::int64_t>(scalar_bytes(table.scalars.type)) + 4 * n;
}

std::int64_t count_of(const SolveReport& report, const std::string& name) {
  const auto event = std::ranges::find(report.events, name, &EventReport::name);
  return event == report.events.end() ? 0 : event->count;
}

class DenseInverses : public OnEachDevice {
 protected:
  /// One whose inverses were given up for their memory, if it had any.
  std::unique_ptr<System> substituting(const Table& table, Layout layout) {
    auto system = table.upload(device(), layout);
    system->prepare({"direct"});
    system->shrink();
    EXPECT_FALSE(holds_inverses(*system, table));
    return system;
  }
};

TEST_P(DenseInverses, ServeEveryOrientationAtRaggedSizes) {
  // The last two have three blocks, and only the last has columns that wide loads can read.
  const std::vector<int> orders =
      GetParam() == "cpu" ? std::vector{33, 131, 172} : std::vector{33, 2051, 2060};
  for (const Scalars& scalars : kScalars) {
    for (const int n : orders) {
      for (const bool definite : {true, false}) {
        Table table = Table::of(scalars, definite ? Family::positive : Family::general, n);
        // Unlike a reversal, this permutation is not its own inverse.
        if (!definite) std::rotate(table.a.begin(), table.a.begin() + 5, table.a.end());
        const auto system = table.upload(device(), kDenseLayouts[(n % 2 == 0) != scalars.single ? 1 : 0]);
        for (const Orientation orientation : kOrientations) {
          for (const int columns : {1, 3}) {
            const SolveReport report = table.expect_solved(
                *system, {.rtol = scalars.rtol(), .orientation = orientation, .log_events = true}, columns);
            EXPECT_EQ(report.factors, definite ? "cholesky" : "lu");
            EXPECT_EQ(count_of(report, "MatInvertBlocks"), report.warm ? 0 : 1);
            EXPECT_EQ(count_of(report, "MatSolve"), 1);
            EXPECT_EQ(count_of(report, orientation == Orientation::plain ? "MatMult" : "MatMultTranspose"),
                      1);
          }
        }
        EXPECT_TRUE(holds_inverses(*system, table));
      }
    }
  }
}

TEST_P(DenseInverses, AMissedToleranceEndsAsSubstitutionEndsAndIsRemembered) {
  for (const Scalars& scalars : kScalars) {
    const Table table = Table::of(scalars, scalars.single ? Family::positive : Family::general, 90);
    const Values b = table.random_columns(2);
    for (const Orientation orientation : kOrientations) {
      const SolveOptions options{.rtol = 1e-18, .orientation = orientation, .log_events = true};
      const auto system = table.upload(device(), Layout::dense);
      const TypedSolution found = table.solve(*system, b, options);
      const TypedSolution expected = table.solve(*substituting(table, Layout::dense), b, options);
      EXPECT_EQ(found.x, expected.x);
      EXPECT_EQ(std::pair(found.message, found.iterations), std::pair(expected.message, expected.iterations));
      EXPECT_EQ(count_of(found.report, "MatSolve"), count_of(expected.report, "MatSolve") + 1);
      EXPECT_FALSE(holds_inverses(*system, table));
      system->update({table.values(Layout::dense)});
      EXPECT_TRUE(holds_inverses(*system, table));
    }
  }
}

TEST_P(DenseInverses, OutliveABadRightHandSide) {
  const Table table = Table::of(kScalars[0], Family::general, 40);
  const auto system = table.upload(device(), Layout::dense);
  Values b(40);
  EXPECT_EQ(table.solve(*system, b, {}).x, b);
  b[7] = std::numeric_limits<double>::infinity();
  EXPECT_THAT(refusal(Fault::invalid_input, [&] { (void)table.solve(*system, b, {}); }),
              HasSubstr("in row 7"));
  EXPECT_TRUE(holds_inverses(*system, table));
}

TEST_P(DenseInverses, AreNotKeptForIllConditionedFactors) {
  constexpr int kOrder = 100;
  for (const Scalars& scalars : kScalars) {
    const Table random = Table::random(scalars, kOrder, kOrder, 1);
    const Table regular = Table::of(scalars, Family::general, kOrder);
    const double small = std::pow(scalars.epsilon(), 0.7);
    const std::map<std::string, std::function<Complex(int, int)>> kinds{
        {"Hilbert", [](int i, int j) { return 1.0 / (i + j + 1); }},
        {"shifted Hilbert", [&](int i, int j) { return 1.0 / (i + j + 1) + (i == j ? small : 0); }},
        {"Kahan", [](int i, int j) { return std::pow(0.96, i) * (i > j    ? 0
                                                                 : i == j ? 1
                                                                          : -0.28); }},
        {"unit pivots", [](int i, int j) { return i < j    ? 0
                                                  : i == j ? 1
                                                           : -0.4; }},
        {"graded columns", [&](int i, int j) { return random.a[i][j] * std::pow(small, 1.0 * j / kOrder); }},
        {"singular", [&](int i, int j) { return regular.a[i == 60 ? 20 : i][j]; }}};
    for (const auto& [name, entry] : kinds) {
      const Table table = tabulated(scalars, kOrder, entry);
      for (const Layout layout : kDenseLayouts) {
        SCOPED_TRACE(name + ", " + scalars.name);
        const auto system = table.upload(device(), layout);
        system->prepare({"direct"});
        EXPECT_FALSE(holds_inverses(*system, table));
        for (const Orientation orientation : kOrientations) {
          const Table used = table.oriented(orientation);
          const Values b = scalars.rounded(used.times(used.random_columns(1)));
          const TypedSolution solution = table.solve(*system, b, {.orientation = orientation});
          EXPECT_LE(length(minus(b, used.times(solution.x))), used.rounding(solution.x));
        }
      }
    }
  }
}

TEST_P(DenseInverses, AreLeftOutWhereMemoryIsShort) {
  const Table table = Table::of(kScalars[0], Family::general, 400);
  const auto small = open(GetParam() == "cpu" ? 3'200'000 : 7'000'000);
  const auto system = table.upload(*small, Layout::dense);
  EXPECT_EQ(table.expect_solved(*system, {}).factors, "lu");
  EXPECT_FALSE(holds_inverses(*system, table));
}

WS_TEST_ON_EACH_DEVICE(DenseInverses);

}  // namespace
}  // namespace warmsolve::solvers::test
