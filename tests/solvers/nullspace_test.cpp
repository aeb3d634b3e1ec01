#include <cmath>
#include <numeric>

#include "tests/solvers/fixture.hpp"

namespace warmsolve::solvers::test {
namespace {

using Singular = OnEachDevice;
WS_TEST_ON_EACH_DEVICE(Singular);

void remove_mean(Vector& x, int begin, int end) {
  const double mean = std::accumulate(x.begin() + begin, x.begin() + end, 0.0) / (end - begin);
  for (int i = begin; i < end; ++i) x[i] -= mean;
}

TEST_P(Singular, NeumannProblemGetsTheSolutionOfZeroMean) {
  for (const int n : {100, 10000}) {
    const Triplets a = tridiagonal(n, true);
    Vector b = unit(n, 0);
    const Solution inconsistent = solve(*upload(a), b, with("amg", 1e-8));
    EXPECT_EQ(inconsistent.reason, StopReason::inconsistent);
    EXPECT_THAT(inconsistent.message, HasSubstr("b is inconsistent"));
    EXPECT_NEAR(relative_residual(a, inconsistent.x, b), 1 / std::sqrt(n), 1e-8);

    b[n - 1] = -1;
    Vector expected(n);
    for (int i = 0; i < n; ++i) expected[i] = (n - 1) / 2.0 - i;
    const Solution solution = solve_and_check(a, b, with("amg", 1e-8));
    EXPECT_LT(distance(solution.x, expected), 1e-6 * norm(expected));
    EXPECT_LT(solution.iterations, 30);
  }
}

TEST_P(Singular, EachFloatingPartHasItsOwnConstant) {
  Triplets a = laplacian({30, 30, 1});
  std::vector<int> starts{a.n};
  const auto add_floating = [&](const Triplets& part) {
    a.append(part);
    starts.push_back(a.n);
  };
  add_floating(laplacian({24, 24, 24}, true).scaled(0.37).renumbered(1));
  add_floating(laplacian({90, 90, 1}, true).scaled(1.3));
  for (int k = 0; k < 500; ++k) add_floating(tridiagonal(2 + k % 20, true).scaled(0.1 * (k % 7 + 1)));
  Vector x = noise(a.n);
  for (std::size_t k = 1; k < starts.size(); ++k) remove_mean(x, starts[k - 1], starts[k]);
  for (const std::string& pc : kPreconditioners) {
    const Solution solution = solve_and_check(a, a * x, with(pc));
    EXPECT_LT(distance(solution.x, x), 1e-6 * norm(x)) << pc;
    EXPECT_LT(solution.iterations, pc == "amg" ? 30 : 1000);
  }
}

TEST_P(Singular, JumpsDoNotHideTheNullSpaceFromTheCoarsestLevel) {
  for (const int side : {11, 21, 28}) {
    const auto checkerboard = [](Point p, int) {
      return ((p[0] / 7 + p[1] / 7 + p[2] / 7) % 2 == 0 ? 1e6 : 1) / 3;
    };
    const Triplets a = diffusion({side, side, side}, checkerboard, true);
    Vector b = noise(a.n);
    remove_mean(b, 0, a.n);
    EXPECT_LE(solve_and_check(a, b, with("amg", 1e-6)).iterations, 30) << side;
  }
}

TEST_P(Singular, NeumannMatrixWithRoundedValuesStillSolves) {
  const Triplets exact = laplacian({28, 28, 28}, true);
  Vector b = noise(exact.n);
  remove_mean(b, 0, exact.n);
  for (const double rounding : {-1e-8, 1e-8}) {
    Triplets a = exact;
    const Vector errors = noise(a.n, 3);
    for (int i = 0; i < a.n; ++i) a.add(i, i, rounding * (0.1 + errors[i]));
    EXPECT_LE(solve_and_check(a, b, with("amg", 1e-10)).iterations, 50) << rounding;
  }
}

TEST_P(Singular, UnreachableToleranceEndsAtTheRoundingFloor) {
  const Triplets a = laplacian({28, 28, 28}, true);
  Vector b = noise(a.n);
  remove_mean(b, 0, a.n);
  for (const std::string& pc : kPreconditioners) {
    const Solution solution = solve(*upload(a), b, with(pc, 0));
    EXPECT_EQ(solution.reason, StopReason::stagnation) << pc;
    EXPECT_LT(relative_residual(a, solution.x, b), 1e-14) << pc;
  }
}

TEST_P(Singular, EmptyRowLeavesTheRestToMultigrid) {
  Triplets a = laplacian({100, 100, 1});
  a.n += 1;
  EXPECT_LE(solve_and_check(a, a * noise(a.n), {}).iterations, 18);
}

TEST_P(Singular, GivenVectorsAreUsedAndChecked) {
  // D A D has the null vector D⁻¹1, which no search for constants finds.
  Triplets a = laplacian({60, 60, 1}, true);
  Vector null_vector = noise(a.n, 7);
  for (double& value : null_vector) value += 2;
  for (std::size_t e = 0; e < a.values.size(); ++e)
    a.values[e] /= null_vector[a.rows[e]] * null_vector[a.columns[e]];
  SystemInput input = input_of(a);
  input.nullspace = bytes(null_vector);
  const auto system = device().create_system(input);
  const Vector b = a * noise(a.n);
  const Solution solution = solve(*system, b, with("amg"));
  EXPECT_LE(relative_residual(a, solution.x, b), 1e-10);
  EXPECT_LT(solution.iterations, 25);
  EXPECT_NEAR(std::inner_product(solution.x.begin(), solution.x.end(), null_vector.begin(), 0.0), 0, 1e-9);
  EXPECT_EQ(solve(*system, null_vector, with("amg")).reason, StopReason::inconsistent);

  for (double& value : null_vector) value = static_cast<float>(value);
  const Solution rounded = solve(*device().create_system(input), b, with("amg"));
  EXPECT_EQ(rounded.reason, StopReason::rtol) << rounded.message;
  EXPECT_LE(relative_residual(a, rounded.x, b), 1e-10);

  null_vector = ones(a.n);
  input.nullspace = bytes(null_vector);
  EXPECT_THAT(refusal(Fault::invalid_input, [&] { device().create_system(input)->prepare(with("amg")); }),
              HasSubstr("not in the matrix's null space"));
}

TEST_P(Singular, ClaimedConstantIsChecked) {
  SolveOptions options = with("amg");
  options.nullspace = NullspaceChoice::constant;
  EXPECT_THAT(refusal(Fault::unsuitable, [&] { upload(tridiagonal(50))->prepare(options); }),
              HasSubstr("sum to zero"));
  Triplets rounded = tridiagonal(50, true);
  rounded.add(3, 3, 1e-9);
  EXPECT_EQ(solve(*upload(rounded), ones(50), options).reason, StopReason::inconsistent);
}

}  // namespace
}  // namespace warmsolve::solvers::test
