// Each preconditioner is the operator that its name promises. One iteration from zero gives a multiple of
// M⁻¹b, which is how these tests see it.

#include <algorithm>

#include "tests/solvers/choices.hpp"
#include "tests/solvers/typed.hpp"

namespace warmsolve::solvers::test {
namespace {

using Keep = std::function<bool(int row, int column)>;

Dense part(const Sparse& a, const Keep& keep) {
  Dense m = dense(a);
  for (int i = 0; i < std::ssize(m); ++i) {
    for (int j = 0; j < std::ssize(m); ++j) m[i][j] = keep(i, j) ? m[i][j] : 0;
  }
  return m;
}

/// A sweep adds (D/ω + L)⁻¹(b - Az) to z. A backward one has U for L.
Values sor(const Sparse& a, const Values& b, const SorOptions& options) {
  Values z(b.size());
  for (int half = 0; half < 2 * options.sweeps; half += options.symmetric ? 1 : 2) {
    Dense m = part(a, [&](int i, int j) { return half % 2 == 0 ? j <= i : j >= i; });
    for (std::size_t i = 0; i < m.size(); ++i) m[i][i] /= options.omega;
    z = minus(z, solve_dense(m, minus(times(a, z), b)));
  }
  return z;
}

/// Gaussian elimination that drops whatever falls outside A's pattern.
Values ilu(const Sparse& a, const Values& b) {
  const int n = static_cast<int>(b.size());
  Dense upper = dense(a);
  Dense lower(n, Values(n));
  for (int k = 0; k < n; ++k) {
    lower[k][k] = 1;
    for (int i = k + 1; i < n; ++i) {
      lower[i][k] = std::exchange(upper[i][k], 0) / upper[k][k];
      for (const auto& [j, value] : a[i]) upper[i][j] -= j > k ? lower[i][k] * upper[k][j] : 0;
    }
  }
  return solve_dense(upper, solve_dense(lower, b));
}

/// Cholesky's formulas on the pattern of a positive definite A: M = L Lᴴ.
Values icc(const Sparse& a, const Values& b) {
  const int n = static_cast<int>(b.size());
  Dense lower(n, Values(n));
  Dense upper = lower;
  for (int i = 0; i < n; ++i) {
    for (const auto& [j, value] : a[i]) {
      if (j > i) break;
      const Complex rest = value - dot(lower[j], lower[i]);
      lower[i][j] = j == i ? std::sqrt(rest) : rest / lower[j][j];
      upper[j][i] = std::conj(lower[i][j]);
    }
  }
  return solve_dense(upper, solve_dense(lower, b));
}

class Textbook : public OnEachDevice {
 protected:
  using Check = std::function<void(const TypedSystem& system, const Values& b, Family family)>;

  static void on_random_systems(const std::vector<Family>& families, const Check& check) {
    unsigned seed = 0;
    for (const Scalars& scalars : kScalars) {
      for (const Family family : families) {
        for (const int n : {24, 168}) {
          SCOPED_TRACE(::testing::Message() << scalars.name << ", n " << n << ", seed " << ++seed);
          const TypedSystem system(device(), scalars, random_matrix({family, n, scalars.complex, seed, 37}));
          check(system, scalars.rounded(random_values(n, scalars.complex, seed)), family);
        }
      }
    }
  }

  /// The step along z makes the residual least for GMRES, and the error's energy least for CG.
  static void expect_first_step(const TypedSystem& system, const Values& b, const Values& z,
                                SolveOptions options) {
    SCOPED_TRACE(label(options));
    const Values az = times(system.a, z);
    const Values& against = options.method == "cg" ? z : az;
    const Values expected = times(dot(against, b) / dot(against, az), z);
    options.max_iterations = 1;
    EXPECT_LE(length(minus(system.solve(b, options).x, expected)),
              200 * system.scalars.epsilon() * length(expected));
  }

  /// M, each of whose rows is known up to a factor. That factor is chosen to give it A's diagonal.
  static Dense observe(const TypedSystem& system, SolveOptions options) {
    const int n = static_cast<int>(system.a.size());
    const Dense identity_rows = dense(sparse(identity(n)));
    options.max_iterations = 1;
    Dense transposed_inverse;
    for (const Values& e : identity_rows) transposed_inverse.push_back(system.solve(e, options).x);
    Dense m;
    for (int i = 0; i < n; ++i) {
      const Values row = solve_dense(transposed_inverse, identity_rows[i]);
      m.push_back(times(system.a[i].at(i) / row[i], row));
    }
    return m;
  }
};
WS_TEST_ON_EACH_DEVICE(Textbook);

TEST_P(Textbook, Sor) {
  on_random_systems({Family::negative, Family::general}, [](const auto& system, const auto& b,
                                                            Family family) {
    for (const SorOptions& variant : {SorOptions{1, 1, true},
                                      {1, 1, false},
                                      {1.4, 1, true},
                                      {0.7, 1, false},
                                      {1, 2, true},
                                      {1.3, 3, true},
                                      {1.1, 2, false}}) {
      SCOPED_TRACE(::testing::Message()
                   << variant.omega << ' ' << variant.sweeps << ' ' << variant.symmetric);
      SolveOptions options = in_order(variant.symmetric && family != Family::general ? "cg" : "gmres", "sor");
      options.sor = variant;
      expect_first_step(system, b, sor(system.a, b, variant), options);
    }
  });
}

TEST_P(Textbook, Icc) {
  on_random_systems({Family::positive}, [](const auto& system, const auto& b, Family) {
    for (const char* method : {"cg", "gmres"})
      expect_first_step(system, b, icc(system.a, b), in_order(method, "icc"));
  });
}

TEST_P(Textbook, Ilu) {
  on_random_systems({Family::indefinite, Family::general, Family::complex_symmetric},
                    [](const auto& system, const auto& b, Family) {
                      for (const char* method : {"gmres", "fgmres"})
                        expect_first_step(system, b, ilu(system.a, b), in_order(method, "ilu"));
                    });
}

TEST_P(Textbook, BlockJacobi) {
  on_random_systems(
      {Family::positive, Family::general}, [](const auto& system, const auto& b, Family family) {
        for (const int size : {1, 2, 3, 4, 6, 8}) {
          SCOPED_TRACE(size);
          SolveOptions options = in_order(family == Family::general ? "gmres" : "cg", "block-jacobi");
          options.block_size = size;
          const Dense blocks = part(system.a, [&](int i, int j) { return i / size == j / size; });
          expect_first_step(system, b, solve_dense(blocks, b), options);
        }
      });
}

TEST_P(Textbook, BlockJacobiFindsTheBlocks) {
  Vector coordinates;
  const TypedSystem system(device(), kScalars[0], sparse(truss({4, 4, 4}, coordinates)));
  const Values b = random_values(192, false, 1);
  const Dense blocks = part(system.a, [](int i, int j) { return i / 3 == j / 3; });
  expect_first_step(system, b, solve_dense(blocks, b), in_order("cg", "block-jacobi"));
}

TEST_P(Textbook, BlockJacobiPivotsWithinABlock) {
  const Triplets a{4, {0, 1, 2, 3, 0, 3}, {1, 0, 3, 2, 2, 1}, {2, 3, -1, 4, 0.5, 0.25}};
  const TypedSystem system(device(), kScalars[0], sparse(a));
  const Values b{1, 2, 3, 4};
  SolveOptions options = in_order("gmres", "block-jacobi");
  options.block_size = 2;
  const Dense blocks = part(system.a, [](int i, int j) { return i / 2 == j / 2; });
  expect_first_step(system, b, solve_dense(blocks, b), options);
}

// The colours are the library's own choice, so these two check what holds in any order.

TEST_P(Textbook, MulticolorFactorsMatchTheMatrixOnItsPattern) {
  for (const auto& [family, pc] : {std::pair{Family::positive, "icc"}, {Family::general, "ilu"}}) {
    const TypedSystem system(device(), kScalars[2], random_matrix({family, 70, true}));
    const Dense m = observe(system, in_order("gmres", pc, Ordering::multicolor));
    for (int i = 0; i < 70; ++i) {
      for (const auto& [j, value] : system.a[i]) ASSERT_LT(std::abs(m[i][j] - value), 1e-9) << pc;
    }
  }
}

TEST_P(Textbook, MulticolorSweepUsesOneEntryOfEachPair) {
  const TypedSystem system(device(), kScalars[2], random_matrix({Family::complex_symmetric, 70, true}));
  SolveOptions options = in_order("gmres", "sor", Ordering::multicolor);
  options.sor.symmetric = false;
  const Dense m = observe(system, options);
  const Dense a = dense(system.a);
  for (int i = 0; i < 70; ++i) {
    for (int j = 0; j < i; ++j) {
      ASSERT_LT(std::abs(m[i][j] + m[j][i] - a[i][j]), 1e-9);
      ASSERT_LT(std::min(std::abs(m[i][j]), std::abs(m[j][i])), 1e-9);
    }
  }
}

TEST_P(Textbook, LargeTriangularMatricesAreSolvedInOneStep) {
  // With links that reach back 2 rows, there are thousands of thin levels; with 20,000, a few wide ones.
  constexpr int kRows = 20000;
  for (const int reach : {2, 300, kRows}) {
    for (const bool lower : {true, false}) {
      const Vector random = noise(5 * kRows, reach);
      const auto place = [&](int i) { return lower ? i : kRows - 1 - i; };
      Triplets a = identity(kRows).scaled(2.1);
      for (int k = 4; k < 4 * kRows; ++k) {
        const int i = k / 4;
        const int j = i - 1 - static_cast<int>(std::abs(random[k + kRows]) * std::min(i, reach));
        a.add(place(i), place(j), random[k] / 2);
      }
      for (const char* pc : {"sor", "ilu"})
        EXPECT_EQ(solve_and_check(a, noise(kRows), in_order("gmres", pc)).iterations, 1) << pc << reach;
    }
  }
}

TEST_P(Textbook, ChebyshevGainsWithItsDegree) {
  const Triplets a = laplacian({60, 60, 1});
  const auto iterations = [&](const char* pc, int degree) {
    SolveOptions options = in_order("cg", pc);
    options.chebyshev_degree = degree;
    return solve_and_check(a, noise(a.n), options).iterations;
  };
  const auto plain = iterations("jacobi", 1);
  EXPECT_NEAR(iterations("chebyshev", 1), plain, 1);
  // A polynomial of degree k can divide the iterations by k at best.
  for (const int degree : {2, 3, 5, 8})
    EXPECT_THAT(iterations("chebyshev", degree) * degree,
                AllOf(::testing::Ge(plain - 1), ::testing::Le(2 * plain)));
}

}  // namespace
}  // namespace warmsolve::solvers::test
