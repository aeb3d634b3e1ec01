#include <cmath>
#include <random>
#include <thread>

#include "tests/solvers/fixture.hpp"

namespace warmsolve::solvers::test {
namespace {

using Amg = OnEachDevice;
WS_TEST_ON_EACH_DEVICE(Amg);

const SolveOptions kAmg = with("amg", 1e-8);

struct Trial {
  std::int64_t iterations;
  PreconditionerInfo hierarchy;
  std::int64_t peak_bytes;
};

/// Solves for a random x, and expects a residual that the reference arithmetic confirms.
Trial run(Device& device, const Triplets& a, const SystemInput& input, const SolveOptions& options = kAmg) {
  const auto system = device.create_system(input);
  const Vector b = a * noise(a.n);
  const Solution solution = solve(*system, b, options);
  EXPECT_EQ(solution.reason, StopReason::rtol) << solution.message;
  EXPECT_LE(relative_residual(a, solution.x, b), 1e-8);
  return {solution.iterations, system->info().preconditioners.at(0), system->info().peak_bytes};
}

Trial run(Device& device, const Triplets& a, const SolveOptions& options = kAmg) {
  return run(device, a, input_of(a), options);
}

TEST_P(Amg, IterationsBarelyGrowWithSize) {
  const auto iterations = [](Point size) {
    const Triplets a = laplacian(size);
    return solve_and_check(a, ones(a.n), kAmg).iterations;
  };
  EXPECT_LE(iterations({512, 512, 1}), iterations({128, 128, 1}) + 4);
  EXPECT_LE(iterations({64, 64, 64}), iterations({24, 24, 24}) + 4);
}

TEST_P(Amg, CoarsensHardCoefficientsWithNoTuning) {
  const auto inclusions = [](Point p, int) {
    return p[0] / 5 % 2 == 1 && p[1] / 5 % 2 == 1 && p[2] / 5 % 2 == 1 ? 1e6 : 1.0;
  };
  const auto layers = [](Point p, int) { return std::pow(10, p[2] * 7 % 5); };
  const auto anisotropic = [](Point, int axis) { return axis == 1 ? 1 : 1e-3; };
  for (const Triplets& a : {diffusion({35, 35, 35}, inclusions), diffusion({40, 40, 25}, layers),
                            diffusion({200, 200, 1}, anisotropic), laplacian({50, 50, 40}).renumbered(3)}) {
    SCOPED_TRACE(a.n);
    const Trial trial = run(device(), a);
    EXPECT_LE(trial.iterations, 25);
    EXPECT_LT(trial.hierarchy.operator_complexity, 2.6);
  }
}

TEST_P(Amg, StretchedFiniteElementsCoarsenAlongTheStrongAxis) {
  // Bilinear elements 30 times as long as wide: the links along the weak axis have the wrong sign.
  constexpr int kSide = 150;
  constexpr std::array kStiffness{-1.0, 2.0, -1.0};
  constexpr std::array kMass{1.0, 4.0, 1.0};
  Triplets a{kSide * kSide};
  for (int i = 0; i < a.n; ++i) {
    for (int k = 0; k < 9; ++k) {
      const int x = i % kSide + k % 3 - 1;
      const int y = i / kSide + k / 3 - 1;
      if (std::min(x, y) < 0 || std::max(x, y) == kSide) continue;
      a.add(i, y * kSide + x, kStiffness[k % 3] * kMass[k / 3] + 1e-3 * kMass[k % 3] * kStiffness[k / 3]);
    }
  }
  EXPECT_LE(run(device(), a).iterations, 30);
}

TEST_P(Amg, RescaledRowsAndColumnsNeedNoHint) {
  Triplets a = laplacian({150, 150, 1});
  const Vector exponents = noise(a.n, 9);
  for (std::size_t e = 0; e < a.values.size(); ++e)
    a.values[e] *= std::pow(100, exponents[a.rows[e]] + exponents[a.columns[e]]);
  EXPECT_LE(run(device(), a).iterations, 18);
}

TEST_P(Amg, ScaleOfTheMatrixChangesNothing) {
  const Triplets a = laplacian({140, 140, 1});
  const auto iterations = run(device(), a).iterations;
  for (const double scale : {1e-200, 1e-40, 1e40, 1e200})
    EXPECT_NEAR(run(device(), a.scaled(scale)).iterations, iterations, 1) << scale;
}

TEST_P(Amg, PenaltyRowsDoNotSlowIt) {
  for (const double penalty : {1e30, 1e60}) {
    Triplets a = laplacian({140, 140, 1}, true);
    Vector b = noise(a.n);
    for (int i = 0; i < 140; ++i) {
      a.add(i, i, penalty);
      b[i] = 0;
    }
    EXPECT_LE(solve_and_check(a, b, kAmg).iterations, 20);
  }
}

TEST_P(Amg, PrecisionWidensWithTheConditionNumber) {
  SolveOptions full = kAmg;
  full.amg.full_precision = true;
  const std::array<std::pair<Triplets, std::string>, 3> cases{
      {{laplacian({300, 300, 1}), "half"}, {tridiagonal(30000), "single"}, {tridiagonal(2000000), "double"}}};
  for (const auto& [a, precision] : cases) {
    const Trial automatic = run(device(), a);
    const Trial reference = run(device(), a, full);
    EXPECT_EQ(automatic.hierarchy.levels.front().precision, precision);
    EXPECT_EQ(reference.hierarchy.levels.front().precision, "double");
    EXPECT_LE(automatic.iterations, reference.iterations + 1);
  }
}

TEST_P(Amg, FindsBlocksAndGainsFromRigidBodyModes) {
  Vector coordinates;
  const Triplets a = truss({48, 9, 9}, coordinates);
  const Trial plain = run(device(), a);
  EXPECT_EQ(plain.hierarchy.levels.at(0).block_size, 3);
  EXPECT_EQ(plain.hierarchy.levels.at(1).block_size, 3);

  for (double& coordinate : coordinates) coordinate += 1e7;
  SystemInput input = input_of(a);
  input.coordinates = bytes(coordinates);
  input.axes = 3;
  const Trial rigid = run(device(), a, input);
  EXPECT_EQ(rigid.hierarchy.levels.at(1).block_size, 6);
  EXPECT_LE(rigid.iterations, 25);
  EXPECT_LT(rigid.iterations, 0.7 * plain.iterations);

  SolveOptions wrong = kAmg;
  wrong.block_size = 2;
  EXPECT_THAT(refusal(Fault::invalid_input, [&] { device().create_system(input)->prepare(wrong); }),
              HasSubstr("disagrees with the coordinates"));
  input.coordinates = input.coordinates.subspan(24);
  EXPECT_THAT(refusal(Fault::invalid_input, [&] { device().create_system(input); }),
              HasSubstr("does not divide"));
}

TEST_P(Amg, FindsBlocksWhoseZerosWereDropped) {
  Vector coordinates;
  const Triplets full = truss({12, 12, 12}, coordinates);
  Triplets a{full.n};
  for (std::size_t e = 0; e < full.values.size(); ++e) {
    if (full.values[e] != 0) a.add(full.rows[e], full.columns[e], full.values[e]);
  }
  EXPECT_EQ(run(device(), a).hierarchy.levels.front().block_size, 3);
  EXPECT_EQ(run(device(), laplacian({24, 24, 24})).hierarchy.levels.front().block_size, 1);
}

TEST_P(Amg, NearNullspaceRestoresConvergenceAfterRescaling) {
  Triplets a = laplacian({100, 100, 1});
  Vector mode = noise(a.n, 4);
  for (double& value : mode) value = value < 0 ? value - 0.1 : value + 0.1;
  for (std::size_t e = 0; e < a.values.size(); ++e) a.values[e] /= mode[a.rows[e]] * mode[a.columns[e]];
  SystemInput input = input_of(a);
  const Trial without = run(device(), a, input);
  input.near_nullspace = bytes(mode);
  EXPECT_LE(run(device(), a, input).iterations, 18);
  EXPECT_GT(without.iterations, 50);
}

TEST_P(Amg, MoreSweepsTakeFewerIterationsAndANewSetUp) {
  const Triplets a = laplacian({100, 100, 1});
  const auto system = upload(a);
  SolveOptions options = kAmg;
  std::int64_t before = 100;
  for (const int sweeps : {1, 2, 4}) {
    options.amg.sweeps = sweeps;
    const Solution solution = solve(*system, noise(a.n), options);
    EXPECT_FALSE(solution.report.warm);
    EXPECT_LT(solution.iterations, before);
    before = solution.iterations;
  }
  EXPECT_EQ(system->info().preconditioners.size(), 1);
}

TEST_P(Amg, IdentityNeedsNoDenseMatrix) {
  Triplets a = identity(100000);
  EXPECT_LT(run(device(), a).peak_bytes, 64 << 20);
  a.append(laplacian({32, 32, 1}));
  const Trial trial = run(device(), a);
  EXPECT_LT(trial.peak_bytes, 64 << 20);
  EXPECT_LE(trial.iterations, 20);
}

TEST_P(Amg, LongRowAmongMostlyIdentityRows) {
  Triplets a = laplacian({60, 60, 1});
  std::mt19937 engine(8);
  for (int i = 0; i < 3600; i += 60) {
    for (int k = 0; k < 100; ++k) a.link(i, static_cast<int>(engine() % 3600), 1e-3);
  }
  a.append(identity(100000));
  EXPECT_LE(run(device(), a).iterations, 20);
}

TEST_P(Amg, DenseRowsAndExpandersStayWithinLinearMemory) {
  constexpr int kOrder = 50000;
  Triplets arrow = identity(kOrder);
  Triplets hub = laplacian({250, 200, 1});
  Triplets expander = identity(kOrder).scaled(1e-3);
  std::mt19937 engine(2);
  for (int i = 1; i < kOrder; ++i) {
    arrow.link(0, i, 1);
    hub.link(0, i, 0.15);
    for (int k = 0; k < 4; ++k) expander.link(i, static_cast<int>(engine() % kOrder), 1);
  }
  for (const Triplets& a : {arrow, hub, expander}) {
    const Trial trial = run(device(), a);
    EXPECT_LT(trial.peak_bytes, 256 << 20);
    EXPECT_LE(trial.iterations, 30);
  }
}

TEST_P(Amg, FreshSetUpsGiveTheSameBytesEvenBesideOtherSolves) {
  const Triplets a = laplacian({512, 512, 1});
  Vector b(a.n);
  for (int i = 0; i < a.n; ++i) b[i] = std::sin(i + 1);
  const Vector first = solve_and_check(a, b, with("amg")).x;
  std::jthread neighbour;
  for (int k = 1; k < 10; ++k) {
    if (k == 7) {
      neighbour = std::jthread([other = upload(a), &b](const std::stop_token& stop) {
        while (!stop.stop_requested()) solve(*other, b, with("jacobi"), {}, stop);
      });
    }
    ASSERT_TRUE(solve(*upload(a), b, with("amg")).x == first) << k;
  }
}

}  // namespace
}  // namespace warmsolve::solvers::test
