// Each method, preconditioner, norm and scalar type on seeded random systems.

#include <cmath>

#include "tests/solvers/choices.hpp"
#include "tests/solvers/typed.hpp"

namespace warmsolve::solvers::test {
namespace {

constexpr int kLargestDense = 400;

bool applies(const SolveOptions& options, Family family) {
  const std::string& pc = options.preconditioner;
  if (family == Family::positive || family == Family::negative) return true;
  if (family != Family::indefinite) return !needs_hermitian(options.method) && pc != "icc";
  if (options.method == "minres") return pc == "none" || pc == "jacobi";
  // Restarts and BiCGStab promise nothing for a spectrum on both sides of zero.
  return options.method != "cg" && pc != "none" && pc != "icc";
}

class RandomSystems : public OnEachDevice {
 protected:
  /// A large system is checked against the x that made b. Its solvers take turns at the two norms.
  static void check(const Scalars& scalars, Family family, int n, unsigned seed) {
    const double scale = std::pow(10, 6 * noise(1, seed)[0]);
    const TypedSystem system(device(), scalars,
                             random_matrix({family, n, scalars.complex, seed, scale, seed % 2 == 0}));
    Values exact = random_values(n, scalars.complex, seed);
    const Values b = scalars.rounded(times(system.a, exact));
    if (n <= kLargestDense) exact = solve_dense(dense(system.a), b);
    for (const char* method : {"direct", "auto"}) {
      SCOPED_TRACE(::testing::Message()
                   << method << ", " << scalars.name << ", n " << n << ", seed " << seed);
      EXPECT_NO_THROW(system.expect_solved(
          b, exact, {.method = method, .rtol = scalars.rtol(), .expected_solves = seed % 2 == 0 ? 1 : 1000}));
    }
    unsigned turn = seed;
    for (const SolveOptions& solver : every_solver(scalars.rtol())) {
      if (!applies(solver, family)) continue;
      std::vector<SolveOptions> variants = under_each_norm(solver);
      if (n > kLargestDense) variants = {variants[++turn % variants.size()]};
      for (SolveOptions& options : variants) {
        SCOPED_TRACE(::testing::Message() << label(options) << ", " << scalars.name << ", family "
                                          << static_cast<int>(family) << ", n " << n << ", seed " << seed);
        if (options.preconditioner == "block-jacobi" && n % 3 == 0) options.block_size = 3;
        EXPECT_NO_THROW(system.expect_solved(b, exact, options));
      }
    }
  }

  static void check_small(Family family) {
    unsigned seed = 100 * static_cast<unsigned>(family);
    for (const Scalars& scalars : kScalars) {
      if (family == Family::complex_symmetric && !scalars.complex) continue;
      for (const auto& [least, choices] : {std::pair{1, 1}, {2, 3}, {5, 60}, {65, 100}, {165, 200}}) {
        ++seed;
        check(scalars, family, least + static_cast<int>(37 * seed % choices), seed);
      }
    }
  }
};
WS_TEST_ON_EACH_DEVICE(RandomSystems);

TEST_P(RandomSystems, PositiveDefinite) {
  check_small(Family::positive);
}

TEST_P(RandomSystems, NegativeDefinite) {
  check_small(Family::negative);
}

TEST_P(RandomSystems, Indefinite) {
  check_small(Family::indefinite);
}

TEST_P(RandomSystems, General) {
  check_small(Family::general);
}

TEST_P(RandomSystems, ComplexSymmetric) {
  check_small(Family::complex_symmetric);
}

TEST_P(RandomSystems, LargeAndDefinite) {
  unsigned seed = 1;
  for (const Scalars& scalars : kScalars) {
    check(scalars, seed < 3 ? Family::negative : Family::positive, 10007 + 1000 * seed, seed);
    ++seed;
  }
}

TEST_P(RandomSystems, MultigridCopesWithEntriesOfBothSigns) {
  for (unsigned seed = 12; seed < 18; ++seed) {
    const TypedSystem system(device(), kScalars[0], random_matrix({Family::general, 6000, false, seed}));
    const Values exact = random_values(6000, false, seed);
    EXPECT_LT(system.expect_solved(times(system.a, exact), exact, in_order("gmres", "amg")).iterations, 25);
  }
}

TEST_P(RandomSystems, LargeAndNotDefinite) {
  check(kScalars[0], Family::general, 15003, 12);
  check(kScalars[1], Family::general, 10001, 13);
  check(kScalars[2], Family::indefinite, 10240, 14);
  check(kScalars[2], Family::complex_symmetric, 11111, 15);
  check(kScalars[3], Family::general, 12000, 16);
}

}  // namespace
}  // namespace warmsolve::solvers::test
