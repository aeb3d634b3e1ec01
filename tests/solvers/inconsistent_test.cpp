// Under a huge x, rounding can make A x equal a b that no x gives. Small integers provoke it best.

#include <random>

#include "tests/solvers/table.hpp"

namespace warmsolve::solvers::test {
namespace {

/// Row 0 is twice row 1 less row 2, and b is 1 in row 0 and 0 in those two. So no residual is below 1/√6.
struct Impossible {
  Table table;
  Values b;
};

Impossible draw(const Scalars& scalars, std::mt19937& random) {
  const int n = 3 + static_cast<int>(random() % 3);
  const bool hermitian = random() % 2 == 0;
  const double shift = random() % 2 == 0 ? 0 : 20;
  const auto small = [&] { return static_cast<double>(random() % 19) - 9; };
  Dense a(n, Values(n));
  Values b(n);
  for (int i = 1; i < n; ++i) {
    for (int j = 0; j < n; ++j)
      a[i][j] =
          hermitian && j < i ? std::conj(a[j][i]) : Complex{small(), scalars.complex && i != j ? small() : 0};
    a[i][i] += shift;
    if (hermitian) a[i][0] = 2.0 * a[i][1] - a[i][2];
    if (i > 2) b[i] = small();
  }
  for (int j = 0; j < n; ++j) a[0][j] = 2.0 * a[1][j] - a[2][j];
  b[0] = 1;
  return {{scalars, a}, b};
}

class Inconsistent : public OnEachDevice {
 protected:
  void expect_never_solved(Layout layout, const SolveOptions& options, int trials) {
    std::mt19937 random(3);
    int claims = 0;
    for (int trial = 0; trial < (GetParam() == "cpu" ? trials : trials / 10); ++trial) {
      const auto [table, b] = draw(kScalars[trial % 4], random);
      try {
        const TypedSolution solution = table.solve(*table.upload(device(), layout), b, options);
        claims += converged(solution.reason) ? 1 : 0;
      } catch (const Error& error) {
        EXPECT_EQ(error.fault(), Fault::unsuitable) << error.what();
      }
    }
    EXPECT_EQ(claims, 0) << options.method << " with " << options.preconditioner;
  }
};

TEST_P(Inconsistent, IsNeverSolvedByDefault) {
  expect_never_solved(Layout::coo, {}, 2000);
}

TEST_P(Inconsistent, IsNeverSolvedByFactors) {
  expect_never_solved(Layout::coo, {"direct"}, 2000);
  expect_never_solved(Layout::dense, {"direct"}, 2000);
}

TEST_P(Inconsistent, IsNeverSolvedByAnIteration) {
  for (const char* method : {"cg", "minres", "gmres", "bicgstab"}) {
    for (const char* preconditioner : {"none", "jacobi", "ilu", "amg"})
      expect_never_solved(Layout::coo,
                          {.method = method, .preconditioner = preconditioner, .max_iterations = 200}, 1000);
    expect_never_solved(Layout::dense, {.method = method, .preconditioner = "jacobi", .max_iterations = 200},
                        1000);
  }
}

TEST_P(Inconsistent, IsNotSolvedByAGuessThatDrownsATerm) {
  for (const Scalars& scalars : kScalars) {
    // x0 must be both 0 and 1, but 1 + 2^60 - 2^60 rounds to 0.
    Table table{scalars, {{1, 1, -1, 0}, {1, 0, 0, 1}, {0, 1, -1, 0}, {1, 0, 0, -1}}};
    const Complex factor{1, scalars.complex ? 2.0 : 0.0};
    for (Values& row : table.a) row = times(factor, row);
    const Values b{0, 2.0 * factor, 0, 0, 0, 2.0 * factor, 0, 0};
    const Values guess{1, 0x1p60, 0x1p60, 1, 1, 0x1p120, 0x1p120, 1};
    for (const Layout layout : {Layout::coo, Layout::dense}) {
      for (const SolveOptions& options :
           {SolveOptions{},
            {"direct"},
            {.method = "gmres", .preconditioner = "none", .max_iterations = 50}}) {
        const TypedSolution solution = table.solve(*table.upload(device(), layout), b, options, guess);
        for (const ColumnReport& column : solution.report.columns)
          EXPECT_FALSE(converged(column.reason)) << scalars.name << ", " << options.method;
      }
    }
  }
}

TEST_P(Inconsistent, IsNotSuspectedOfAHugeSolutionThatIsExact) {
  const Table table{kScalars[0], {{1, 1}, {1, 1 + 0x1p-50}}};
  const TypedSolution solution =
      table.solve(*table.upload(device(), Layout::coo), {0, 1}, {"gmres", "none"}, {-0x1p50, 0x1p50});
  EXPECT_EQ(std::pair(solution.reason, solution.residual_norm), std::pair(StopReason::rtol, 0.0));
}

WS_TEST_ON_EACH_DEVICE(Inconsistent);

}  // namespace
}  // namespace warmsolve::solvers::test
