// Preconditioners that are built from another matrix than the system's.

#include "tests/solvers/changes.hpp"
#include "tests/solvers/choices.hpp"

namespace warmsolve::solvers::test {
namespace {

SystemInput input_of_both(const Triplets& a, const Triplets& second) {
  SystemInput input = input_of(a);
  const SystemInput other = input_of(second);
  input.preconditioning = {other.shape, other.row_indices, other.column_indices, other.values};
  return input;
}

class SecondMatrix : public OnEachDevice {
 protected:
  static std::unique_ptr<System> upload_both(const Triplets& a, const Triplets& second) {
    return device().create_system(input_of_both(a, second));
  }
};
WS_TEST_ON_EACH_DEVICE(SecondMatrix);

TEST_P(SecondMatrix, GivesThePreconditionerButNotTheSolution) {
  // Exact factors of a matrix that differs by rank 2.
  const Triplets second = tridiagonal(500).scaled(-1e10);
  Triplets a = tridiagonal(500);
  a.link(10, 400, 1);
  a.link(100, 300, 1);
  const auto system = upload_both(a, second);
  EXPECT_EQ(expect_solved(*system, a, noise(500), in_order("cg", "icc", Ordering::natural, 1e-8)).iterations,
            3);
  EXPECT_EQ(expect_solved(*system, a, noise(500), {"direct", "auto", 1e-10}).iterations, 1);
  EXPECT_EQ(system->info().matrix.entries, 3 * 500 + 2);
}

TEST_P(SecondMatrix, ServesEverySolverAndTypeWhateverRowsAreFixed) {
  unsigned seed = 0;
  for (const Scalars& scalars : kScalars) {
    ++seed;
    const bool dirichlet = seed % 2 == 0;
    const Sparse free = random_matrix({Family::positive, 500, scalars.complex, seed});
    const Sparse a = random_matrix({Family::positive, 500, scalars.complex, seed, 1, dirichlet});
    Sparse diagonal(500);
    for (int i = 0; i < 500; ++i) diagonal[i][i] = free[i].at(i);
    for (const Sparse& second : {loosened(free, seed), diagonal}) {
      const TypedSystem typed(device(), scalars, a, second);
      const Values exact = scalars.rounded(random_values(500, scalars.complex, seed));
      std::vector<SolveOptions> solvers = every_solver(scalars.rtol());
      solvers.push_back({.rtol = scalars.rtol()});
      for (const SolveOptions& options : solvers) {
        SCOPED_TRACE(label(options) + ", seed " + std::to_string(seed));
        typed.expect_solved(scalars.rounded(times(typed.a, exact)), exact, options);
      }
    }
  }
}

TEST_P(SecondMatrix, LetsMinresTakeMultigridOnASaddlePoint) {
  Triplets a = laplacian({50, 50, 1});
  Triplets second = a;
  a.n += 100;
  second.append(identity(100));
  for (int k = 0; k < 100; ++k) {
    a.add(2500 + k, 23 * k, 1);
    a.add(23 * k, 2500 + k, 1);
  }
  EXPECT_LT(expect_solved(*upload_both(a, second), a, noise(a.n), in_order("minres", "amg")).iterations, 200);
  refusal(Fault::unsuitable, [&] { upload(a)->prepare(in_order("minres", "amg")); });
}

TEST_P(SecondMatrix, EachMatrixTakesNewValuesByItself) {
  const Point size{60, 60, 1};
  const Vector b = noise(3600);
  const auto system = upload_both(wavy(size, 1), wavy(size, 1));
  const std::int64_t matched = solve(*system, b, with("amg")).iterations;
  const Triplets a = wavy(size, 10);
  EXPECT_EQ(update(*system, a, UpdateSetup::rebuild).setup, "kept");
  EXPECT_GT(expect_solved(*system, a, b, with("amg")).iterations, 3 * matched);
  EXPECT_EQ(system->update({{}, bytes(a.values), UpdateSetup::refresh}).setup, "refreshed");
  EXPECT_LE(expect_solved(*system, a, b, with("amg")).iterations, matched + 3);

  for (const Triplets& changed : {with_row_fixed(a, 100), a}) {
    EXPECT_EQ(update(*system, changed, UpdateSetup::keep).setup, "rebuilt");
    EXPECT_LE(expect_solved(*system, changed, b, with("amg")).iterations, matched + 3);
  }

  const Triplets doubled = a.scaled(2);
  Vector bad = a.values;
  bad[0] = HUGE_VAL;
  EXPECT_THAT(refusal(Fault::invalid_input,
                      [&] {
                        system->update({bytes(doubled.values), bytes(bad)});
                      }),
              HasSubstr("in the preconditioning matrix: "));
  expect_solved(*system, a, b, with("amg"));
}

TEST_P(SecondMatrix, IsTransposedWithTheSystem) {
  const Triplets a = blown(tridiagonal(300), 300, 1);
  Triplets mirrored = a;
  mirrored.rows.swap(mirrored.columns);
  SolveOptions options = in_order("gmres", "ilu");
  options.orientation = Orientation::transposed;
  const auto system = upload_both(a, blown(tridiagonal(300), 300, 2));
  EXPECT_GT(expect_solved(*system, mirrored, noise(300), options).iterations, 2);
  system->update({{}, bytes(a.values), UpdateSetup::refresh});
  EXPECT_EQ(expect_solved(*system, mirrored, noise(300), options).iterations, 1);
}

TEST_P(SecondMatrix, FaultsAreSaidToBeItsOwn) {
  const Triplets a = tridiagonal(10);
  EXPECT_THAT(refusal(Fault::invalid_input, [&] { upload_both(a, tridiagonal(11)); }),
              HasSubstr("is 11 x 11, but"));
  SystemInput input = input_of_both(a, a);
  input.preconditioning->shape.scalar_type = ScalarType::complex64;
  EXPECT_THAT(refusal(Fault::invalid_input, [&] { device().create_system(input); }),
              HasSubstr("scalar type"));
  EXPECT_THAT(refusal(Fault::invalid_input,
                      [&] {
                        upload_both(a, {10, {0}, {10}, {1}});
                      }),
              HasSubstr("in the preconditioning matrix: entry 0"));
  EXPECT_THAT(refusal(Fault::invalid_input,
                      [&] {
                        upload(a)->update({{}, bytes(a.values)});
                      }),
              HasSubstr("none was uploaded"));
  EXPECT_THAT(refusal(Fault::unsuitable,
                      [&] {
                        upload_both(a, {10, {0}, {0}, {1}})->prepare(with("amg"));
                      }),
              HasSubstr("in the preconditioning matrix: row 1"));

  const auto skewed = upload_both(a, blown(a, 10, 1));
  EXPECT_THAT(refusal(Fault::unsuitable, [&] { skewed->prepare(with("amg")); }),
              HasSubstr("in the preconditioning matrix: the matrix is not symmetric"));
  EXPECT_EQ(expect_solved(*skewed, a, noise(10), {"auto", "amg"}).report.method, "gmres");
}

}  // namespace
}  // namespace warmsolve::solvers::test
