// How well preconditioners do after new values: refreshed, and left to the automatic rule.

#include "tests/solvers/changes.hpp"
#include "tests/solvers/choices.hpp"

namespace warmsolve::solvers::test {
namespace {

using ::testing::Contains;

class Refresh : public OnEachDevice {
 protected:
  /// Both the one that is refreshed for `changed`, and one that is built for it.
  static std::pair<std::int64_t, std::int64_t> iterations(SystemInput input, const Triplets& changed,
                                                          const SolveOptions& options) {
    const Vector b = changed * noise(changed.n);
    const auto system = device().create_system(input);
    system->prepare(options);
    EXPECT_EQ(update(*system, changed, UpdateSetup::refresh).setup, "refreshed");
    input.values = bytes(changed.values);
    return {expect_solved(*system, changed, b, options).iterations,
            expect_solved(*device().create_system(input), changed, b, options).iterations};
  }
};
WS_TEST_ON_EACH_DEVICE(Refresh);

TEST_P(Refresh, SameValuesOrAPowerOfFourGiveTheBytesOfANewSetUp) {
  for (const Triplets& a : {wavy({28, 28, 28}, 5), blown(wavy({110, 110, 1}, 5), 110, 2)}) {
    for (const char* pc : {"amg", "ilu", "sor"}) {
      const SolveOptions options = in_order("gmres", pc, Ordering::multicolor, 1e-3);
      const auto system = upload(a.scaled(0.25));
      system->prepare(options);
      update(*system, a, UpdateSetup::refresh);
      EXPECT_EQ(solve(*system, noise(a.n), options).x, solve(*upload(a), noise(a.n), options).x) << pc;
    }
  }
}

TEST_P(Refresh, UniformScalingCostsNoIteration) {
  const Triplets a = wavy({100, 100, 1}, 10);
  for (const double factor : {3.0, 1e-25}) {
    const auto [refreshed, rebuilt] = iterations(input_of(a), a.scaled(factor), with("amg"));
    EXPECT_EQ(refreshed, rebuilt);
  }
}

TEST_P(Refresh, SmoothChangesCostFewIterations) {
  const auto expect_close = [](const Triplets& a, const Triplets& changed, const char* method) {
    const auto [refreshed, rebuilt] = iterations(input_of(a), changed, in_order(method, "amg"));
    EXPECT_LE(refreshed, rebuilt + 2) << a.n;
  };
  expect_close(wavy({120, 120, 1}, 5), wavy({120, 120, 1}, 5, 3), "cg");
  expect_close(wavy({28, 28, 28}, 1), wavy({28, 28, 28}, 8), "cg");
  expect_close(wavy({90, 90, 1}, 5, 0, true), wavy({90, 90, 1}, 5, 3, true), "cg");
  expect_close(blown(wavy({100, 100, 1}, 2), 100, 0.5), blown(wavy({100, 100, 1}, 2, 3), 100, 1), "gmres");
}

TEST_P(Refresh, ElasticityKeepsItsBlocksAndModes) {
  Vector coordinates;
  const Triplets a = truss({14, 10, 10}, coordinates);
  Triplets stiffer = a.scaled(2);
  for (std::size_t e = 0; e < a.values.size(); ++e)
    stiffer.values[e] *= a.rows[e] == a.columns[e] ? 1.001 : 1;
  SystemInput input = input_of(a);
  input.coordinates = bytes(coordinates);
  input.axes = 3;
  const auto [refreshed, rebuilt] = iterations(input, stiffer, with("amg"));
  EXPECT_LE(refreshed, rebuilt + 1);
}

TEST_P(Refresh, LinksWithoutAMirrorImageAndLongRowsSurvive) {
  const auto matrix = [](double phase) {
    Triplets a = wavy({70, 70, 1}, 3, phase);
    for (int i = 0; i + 2 < a.n; i += 3) {
      a.link(0, i + 2, 1e-3);
      a.add(i, i, 0.2 * phase);
      a.add(i, i + 2, -0.2 * phase);
    }
    return a;
  };
  const auto [refreshed, rebuilt] = iterations(input_of(matrix(1)), matrix(2), in_order("gmres", "amg"));
  EXPECT_LE(refreshed, rebuilt + 2);
}

TEST_P(Refresh, RepeatedUpdatesHoldNoMoreMemory) {
  const Triplets a = wavy({60, 60, 1}, 3);
  const auto system = upload(a);
  for (const char* pc : {"amg", "icc"}) solve(*system, noise(a.n), with(pc));
  const std::int64_t bytes = system->info().bytes;
  for (const UpdateSetup setup : kUpdateSetups) {
    update(*system, a.scaled(2), setup);
    EXPECT_EQ(system->info().bytes, bytes);
  }
}

TEST_P(Refresh, AutomaticKeepsUntilTheLostIterationsWouldPay) {
  const Point size{100, 100, 1};
  const auto system = upload(wavy(size, 5));
  const Vector b = noise(10000);
  const std::int64_t fresh = solve(*system, b, with("amg")).iterations;
  std::map<std::string, int> setups;
  std::int64_t most = 0;
  for (int step = 1; step <= 40; ++step) {
    const Triplets a = wavy(size, 5, 0.04 * step);
    ++setups[update(*system, a).setup];
    most = std::max(most, expect_solved(*system, a, b, with("amg")).iterations);
  }
  EXPECT_GE(setups["kept"], 30);
  EXPECT_GE(setups["refreshed"], 1);
  EXPECT_LE(most, 3 * fresh);
}

TEST_P(Refresh, AutomaticRescuesASolveThatKeepWouldLeaveSlow) {
  const Triplets a = wavy({100, 100, 1}, 1);
  const Triplets changed = wavy({100, 100, 1}, 1000);
  const std::int64_t fresh = solve(*upload(changed), noise(a.n), with("amg", 1e-8)).iterations;
  for (const int columns : {1, 3}) {
    const auto system = upload(a);
    solve(*system, noise(a.n), with("amg", 1e-8));
    update(*system, changed, UpdateSetup::keep);
    SolveOptions limited = with("amg", 1e-8);
    limited.max_iterations = 20 * fresh;
    EXPECT_EQ(solve(*system, noise(a.n), limited).reason, StopReason::max_iterations);
    EXPECT_EQ(update(*system, changed).setup, "refreshed");
    EXPECT_EQ(update(*system, a, UpdateSetup::rebuild).setup, "rebuilt");
    solve(*system, noise(a.n), with("amg", 1e-8));

    EXPECT_EQ(update(*system, changed).setup, "kept");
    const Solution rescued = solve(*system, noise(columns * a.n), with("amg", 1e-8));
    EXPECT_THAT(rescued.report.notes, Contains(HasSubstr("dated from earlier values, and was refreshed")));
    for (const ColumnReport& column : rescued.report.columns) {
      EXPECT_EQ(column.reason, StopReason::rtol);
      EXPECT_LE(column.iterations, 2 * fresh);
    }
  }
}

TEST_P(Refresh, AutomaticRebuildsWhereTheAggregatesNoLongerSuit) {
  const auto stretched = [](int stiff_axis) {
    return diffusion({100, 100, 1}, [=](Point, int axis) { return axis == stiff_axis ? 1e4 : 1; });
  };
  const auto system = upload(stretched(0));
  const std::int64_t fresh = solve(*system, noise(10000), with("amg", 1e-8)).iterations;
  update(*system, stretched(1));
  const Solution solution = expect_solved(*system, stretched(1), noise(10000), with("amg", 1e-8));
  EXPECT_THAT(solution.report.notes, Contains(HasSubstr("was rebuilt")));
  EXPECT_LE(solution.iterations, fresh + 3);
}

TEST_P(Refresh, AutomaticNeverJudgesByAnOldPreconditionersNorm) {
  const Triplets a = laplacian({50, 50, 1});
  SolveOptions options = with("icc");
  options.norm = Norm::preconditioned;
  const auto system = upload(a);
  solve(*system, noise(a.n), options);
  EXPECT_EQ(update(*system, wavy({50, 50, 1}, 2)).setup, "refreshed");
}

}  // namespace
}  // namespace warmsolve::solvers::test
