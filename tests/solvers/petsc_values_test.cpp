// Iteration counts and errors that PETSc 3.26 gives on the CPU.

#include "client/cli/problems/problems.hpp"
#include "tests/solvers/choices.hpp"
#include "tests/solvers/fixture.hpp"

namespace warmsolve::solvers::test {
namespace {

struct Cavity {
  explicit Cavity(int side) {
    const problems::Problem problem = problems::cavity(side);
    a.n = static_cast<int>(problem.matrix.rows);
    problem.matrix.for_each_entry([&](int row, int column, double value) { a.add(row, column, value); });
    b = problem.rhs.value_or(io::DenseBlock{}).values;
  }

  Triplets a;
  Vector b;
};

class AsPetsc : public OnEachDevice {
 protected:
  /// The defaults of PETSc's tutorial on the Laplacian.
  static void expect_tutorial(int side, int iterations, double error) {
    const Triplets a = laplacian({side, side, 1});
    SolveOptions options = in_order("cg", "icc", Ordering::natural, 1e-2 / (side + 1) / (side + 1));
    options.norm = Norm::preconditioned;
    const Solution solution = solve(*upload(a), a * ones(a.n), options);
    EXPECT_EQ(solution.reason, StopReason::rtol);
    EXPECT_EQ(solution.iterations, iterations);
    EXPECT_NEAR(distance(solution.x, ones(a.n)), error, 0.5e-8);
    EXPECT_EQ(solution.report.ordering, "natural");
    EXPECT_EQ(solution.report.shift, 0);
  }

  static std::int64_t on_laplacian(const char* method, const char* pc) {
    const Triplets a = laplacian({200, 200, 1});
    return solve_and_check(a, a * ones(a.n), in_order(method, pc, Ordering::natural, 1e-8)).iterations;
  }

  static std::int64_t on_cavity(const char* pc, double rtol) {
    const Cavity cavity(100);
    return solve_and_check(cavity.a, cavity.b, in_order("gmres", pc, Ordering::natural, rtol)).iterations;
  }
};
WS_TEST_ON_EACH_DEVICE(AsPetsc);

TEST_P(AsPetsc, TutorialAt200) {
  expect_tutorial(200, 111, 0.00042140);
}

TEST_P(AsPetsc, TutorialAt800) {
  expect_tutorial(800, 448, 0.00012322);
}

TEST_P(AsPetsc, CgOnTheLaplacian) {
  EXPECT_EQ(on_laplacian("cg", "none"), 357);
  EXPECT_EQ(on_laplacian("cg", "jacobi"), 357);
  EXPECT_EQ(on_laplacian("cg", "icc"), 146);
  EXPECT_EQ(on_laplacian("cg", "sor"), 170);
}

TEST_P(AsPetsc, IluOnTheLaplacian) {
  EXPECT_EQ(on_laplacian("gmres", "ilu"), 418);
  EXPECT_EQ(on_laplacian("fgmres", "ilu"), 418);
  // BiCGStab's count follows the rounding of its sums.
  EXPECT_NEAR(on_laplacian("bicgstab", "ilu"), 103, 10);
}

TEST_P(AsPetsc, PlainGmresOnTheCavity) {
  EXPECT_EQ(on_cavity("none", 1e-5), 1020);
}

TEST_P(AsPetsc, IluOnTheCavity) {
  EXPECT_EQ(on_cavity("ilu", 1e-8), 521);
}

TEST(PetscCavity, HasTheSameFirstResidual) {
  EXPECT_NEAR(norm(Cavity(25).b), 0.0406612, 0.5e-7);
}

}  // namespace
}  // namespace warmsolve::solvers::test
