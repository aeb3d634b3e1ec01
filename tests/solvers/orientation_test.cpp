// Solves with Aᵀ and Aᴴ.

#include "tests/solvers/changes.hpp"
#include "tests/solvers/choices.hpp"

namespace warmsolve::solvers::test {
namespace {

using Orientations = OnEachDevice;
WS_TEST_ON_EACH_DEVICE(Orientations);

constexpr std::array kOrientations{Orientation::plain, Orientation::transposed, Orientation::adjoint};

Sparse oriented(const Sparse& a, Orientation orientation) {
  if (orientation == Orientation::plain) return a;
  Sparse result(a.size());
  for (int i = 0; i < std::ssize(a); ++i) {
    for (const auto& [j, value] : a[i])
      result[j][i] = orientation == Orientation::adjoint ? std::conj(value) : value;
  }
  return result;
}

SolveOptions turned(SolveOptions options, Orientation orientation = Orientation::transposed) {
  options.orientation = orientation;
  return options;
}

Triplets transposed(Triplets a) {
  a.rows.swap(a.columns);
  return a;
}

void expect_each_orientation_solved(const TypedSystem& typed, const SolveOptions& options, unsigned seed) {
  const Scalars& scalars = typed.scalars;
  const auto n = static_cast<int>(typed.a.size());
  for (const Orientation orientation : kOrientations) {
    SCOPED_TRACE(label(options) + ", orientation " + std::to_string(static_cast<int>(orientation)));
    const Sparse a = oriented(typed.a, orientation);
    const Values exact = scalars.rounded(random_values(n, scalars.complex, seed));
    const Values b = scalars.rounded(times(a, exact));
    const TypedSolution solution = typed.solve(b, turned(options, orientation));
    const double rounding = 4 * scalars.epsilon() * size_of_terms(a, solution.x);
    const double residual = length(minus(b, times(a, solution.x)));
    EXPECT_EQ(solution.reason, StopReason::rtol) << solution.message;
    EXPECT_LE(residual, scalars.rtol() * length(b) + rounding);
    EXPECT_NEAR(solution.residual_norm, residual, rounding + 1e-3 * residual);
    EXPECT_EQ(typed.solve(b, turned(options, orientation), exact).iterations, 0);
    const Values ones(n, 1);
    EXPECT_LE(length(minus(typed.row_sums(orientation), times(a, ones))),
              4 * scalars.epsilon() * size_of_terms(a, ones));
  }
}

TEST_P(Orientations, RandomSystemsOfEveryTypeAreSolvedBeforeAndAfterAnUpdate) {
  unsigned seed = 0;
  for (const Scalars& scalars : kScalars) {
    for (const Family family : {Family::positive, Family::general, Family::complex_symmetric}) {
      for (const bool dirichlet : {false, true}) {
        SCOPED_TRACE(++seed);
        const Sparse first = random_matrix({family, 500, scalars.complex, seed, 1, dirichlet});
        TypedSystem typed(device(), scalars, first);
        for (int round = 0; round < 2; ++round) {
          for (const auto& [method, pc] :
               {std::pair{"gmres", "amg"}, {"bicgstab", "ilu"}, {"direct", "auto"}, {"auto", "auto"}})
            expect_each_orientation_solved(typed, {method, pc, scalars.rtol()}, seed);
          if (round == 0) typed.update(loosened(first, seed), kUpdateSetups[seed % 4]);
        }
      }
    }
  }
}

TEST_P(Orientations, ExactlyMirroredMatrixNeedsNoOtherSetUp) {
  const Scalars& scalars = kScalars[2];
  for (const Family family : {Family::positive, Family::complex_symmetric}) {
    const TypedSystem typed(device(), scalars, random_matrix({family, 200, true}));
    typed.system->prepare(in_order("gmres", "ilu"));
    (void)typed.solve(Values(200, 1), in_order("gmres", "ilu"));
    for (const Orientation orientation : kOrientations)
      EXPECT_TRUE(typed.solve(Values(200, 1), turned(in_order("gmres", "ilu"), orientation)).report.warm);
    EXPECT_EQ(typed.system->info().preconditioners.size(), 1);
  }
}

TEST_P(Orientations, SymmetryToRoundingStillGivesTheTrueResidual) {
  Triplets a = laplacian({30, 30, 1});
  a.add(400, 401, 9e-11);
  const auto system = upload(a);
  ASSERT_TRUE(system->info().matrix.symmetric);
  expect_solved(*system, transposed(a), a * ones(a.n), turned(with("amg", 1e-13)));
}

TEST_P(Orientations, TransposeFollowsUpdatesInAndOutOfSymmetry) {
  const SolveOptions options = turned(in_order("gmres", "amg"));
  const auto matrix = [](double wind) { return blown(laplacian({50, 50, 1}), 50, wind); };
  const auto system = upload(matrix(0));
  expect_solved(*system, matrix(0), noise(2500), options);
  for (const auto& [wind, warm] : {std::pair{1.0, false}, {2.0, true}, {0.0, true}, {3.0, false}}) {
    update(*system, matrix(wind), UpdateSetup::refresh);
    EXPECT_EQ(expect_solved(*system, transposed(matrix(wind)), noise(2500), options).report.warm, warm)
        << wind;
    EXPECT_EQ(system->info().preconditioners.size(), wind == 0 ? 1 : 2);
  }
}

TEST_P(Orientations, EachHasItsOwnGuesses) {
  const Triplets a = blown(laplacian({20, 20, 1}), 20, 1);
  for (const Guess guess : {Guess::previous, Guess::history}) {
    SolveOptions options = in_order("gmres", "ilu");
    options.guess = guess;
    const auto system = upload(a);
    for (int round = 0; round < 2; ++round) {
      EXPECT_EQ(expect_solved(*system, a, noise(a.n, 1), options).iterations > 0, round == 0);
      EXPECT_EQ(expect_solved(*system, transposed(a), noise(a.n, 2), turned(options)).iterations > 0,
                round == 0);
    }
  }
}

TEST_P(Orientations, GivenNullVectorsAreNotTheTransposes) {
  Triplets a = tridiagonal(40, true);
  for (std::size_t e = 0; e < a.values.size(); ++e) a.values[e] *= 1 + a.rows[e];
  const Vector constant = ones(40);
  SystemInput input = input_of(a);
  input.nullspace = bytes(constant);
  const auto system = device().create_system(input);
  SolveOptions options = in_order("gmres", "jacobi");
  options.restart = 50;
  expect_solved(*system, a, a * noise(40), options);
  expect_solved(*system, transposed(a), transposed(a) * noise(40), turned(options));
}

TEST_P(Orientations, DirichletRowsKeepCgFromTheTranspose) {
  const Triplets a = with_row_fixed(tridiagonal(10), 0);
  EXPECT_THAT(refusal(Fault::unsuitable, [&] { solve(*upload(a), ones(10), turned(with("none"))); }),
              HasSubstr("once it is transposed, the matrix is not symmetric"));
}

TEST_P(Orientations, RectangularMatrixHasSumsButNoSolve) {
  const Triplets a{2, {0, 1, 1}, {0, 0, 2}, {1, 2, 4}};
  SystemInput input = input_of(a);
  input.shape.columns = 3;
  const auto system = device().create_system(input);
  Vector sums(3);
  system->row_sums(std::as_writable_bytes(std::span(sums)), Orientation::transposed);
  EXPECT_EQ(sums, (Vector{3, 0, 4}));
  EXPECT_THAT(refusal(Fault::unsuitable, [&] { system->prepare(turned({})); }), HasSubstr("2 x 3"));
}

}  // namespace
}  // namespace warmsolve::solvers::test
