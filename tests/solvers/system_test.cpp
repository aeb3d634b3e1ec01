// What a resident system keeps, reports and holds.

#include "tests/solvers/fixture.hpp"

namespace warmsolve::solvers::test {
namespace {

using Residency = OnEachDevice;
WS_TEST_ON_EACH_DEVICE(Residency);

TEST_P(Residency, SecondSolveIsWarmAndCopiesOnlyItsVectors) {
  const Triplets a = laplacian({60, 60, 1});
  const auto system = upload(a);
  const Solution cold = solve(*system, noise(a.n), with("amg", 1e-2));
  EXPECT_FALSE(cold.report.warm);
  EXPECT_GT(cold.report.setup_ms, 0);
  EXPECT_GT(cold.report.upload_ms, 0);
  const auto used = device().info().memory_used;

  const Solution warm = solve(*system, noise(a.n), with("amg", 1e-10));
  EXPECT_LE(relative_residual(a, warm.x, noise(a.n)), 1e-10);
  EXPECT_TRUE(warm.report.warm);
  EXPECT_EQ(warm.report.setup_ms + warm.report.upload_ms, 0);
  EXPECT_EQ(warm.report.solve_device_ms.has_value(), GetParam() == "cuda");
  for (const Copies& copies : {warm.report.to_device, warm.report.from_device}) {
    EXPECT_EQ(copies.count, 1);
    EXPECT_EQ(copies.bytes, 8 * a.n);
  }
  EXPECT_EQ(device().info().memory_used, used);
  EXPECT_EQ(system->info().bytes, used);
}

TEST_P(Residency, SolutionMayOverwriteTheRightHandSide) {
  const Triplets a = tridiagonal(10);
  Vector vector = a * ones(10);
  upload(a)->solve({1, bytes(vector), {}, std::as_writable_bytes(std::span(vector))}, with("none"), {});
  EXPECT_LT(distance(vector, ones(10)), 1e-9);
}

TEST_P(Residency, VectorOfTheWrongLengthIsRefused) {
  EXPECT_THAT(refusal(Fault::invalid_input, [] { solve(*upload(tridiagonal(10)), ones(11), with("none")); }),
              HasSubstr("has 11 values where the matrix's 10 rows"));
}

TEST_P(Residency, RunningOutOfMemoryAtAnyStageLeaksNothing) {
  const Triplets a = laplacian({100, 100, 1});
  const auto unlimited = upload(a);
  unlimited->prepare(with("amg"));
  const auto peak = unlimited->info().peak_bytes;
  const auto limited = open(peak);
  std::vector<std::unique_ptr<System>> ballast;
  EXPECT_EQ(solve(*limited->create_system(input_of(a)), noise(a.n), with("amg")).reason, StopReason::rtol);
  const Triplets weight = identity(static_cast<int>(peak / 600));
  while (limited->info().memory_used < peak * 3 / 4) {
    ballast.push_back(limited->create_system(input_of(weight)));
    const auto before = limited->info().memory_used;
    EXPECT_THAT(
        refusal(Fault::out_of_memory, [&] { limited->create_system(input_of(a))->prepare(with("amg")); }),
        HasSubstr("MiB in use and a limit of"));
    EXPECT_EQ(limited->info().memory_used, before);
  }
  ballast.clear();
  EXPECT_EQ(limited->info().memory_used, 0);
}

TEST(OpenDevice, UnknownNameIsRefused) {
  EXPECT_THAT(refusal(Fault::invalid_input, [] { open_device({"tpu"}); }), HasSubstr("unknown device 'tpu'"));
}

}  // namespace
}  // namespace warmsolve::solvers::test
