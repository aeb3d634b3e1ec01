#include <limits>
#include <random>

#include "tests/solvers/table.hpp"

namespace warmsolve::solvers::test {
namespace {

const Scalars& doubles = kScalars[0];
const Scalars& singles = kScalars[1];

/// 1 / (i + j + 1), whose condition number grows as 34 to the order.
Table hilbert(const Scalars& scalars, int n) {
  Table table{scalars, Dense(n, Values(n))};
  for (int i = 0; i < n; ++i) {
    for (int j = 0; j < n; ++j) table.a[i][j] = 1.0 / (i + j + 1);
    table.a[i] = scalars.rounded(table.a[i]);
  }
  return table;
}

class DenseSolve : public OnEachDevice {};

TEST_P(DenseSolve, OneSetOfFactorsServesEveryOrientation) {
  for (const Scalars& scalars : kScalars) {
    for (const Family family : {Family::positive, Family::negative, Family::indefinite, Family::general,
                                Family::complex_symmetric}) {
      for (const Layout layout : kDenseLayouts) {
        const Table table =
            Table::of(scalars, family, layout == Layout::dense ? 37 : 48, family != Family::general);
        const auto system = table.upload(device(), layout);
        const bool hermitian =
            family != Family::general && (family != Family::complex_symmetric || !scalars.complex);
        EXPECT_EQ(system->info().matrix.hermitian, hermitian);
        const bool definite = hermitian && family != Family::negative && family != Family::indefinite;
        EXPECT_FALSE(table.expect_solved(*system, {}).warm);
        for (const Orientation orientation : kOrientations) {
          for (const int columns : {1, 3, 12}) {
            const SolveReport report = table.expect_solved(*system, {.orientation = orientation}, columns);
            EXPECT_TRUE(report.warm);
            EXPECT_EQ(report.factors, definite ? "cholesky" : "lu");
            EXPECT_EQ(report.columns.back().iterations, 1);
            EXPECT_EQ(report.block_width, columns);
            EXPECT_EQ(report.to_device.count + report.from_device.count, 2);
          }
        }
      }
    }
  }
}

TEST_P(DenseSolve, TakesLuWhereCholeskyFails) {
  const Table table{doubles, {{1, 2}, {2, 1}}};
  EXPECT_EQ(table.expect_solved(*table.upload(device(), Layout::dense), {"direct"}).factors, "lu");
}

TEST_P(DenseSolve, RefinesFactorsThatReadOneTriangle) {
  Table table = Table::of(doubles, Family::positive, 30);
  table.a[3][20] += 1e-9;
  const auto system = table.upload(device(), Layout::dense);
  const SolveReport report = table.expect_solved(*system, {.rtol = 1e-14, .keep_history = true}, 10);
  EXPECT_EQ(report.factors, "cholesky");
  EXPECT_EQ(report.columns.back().iterations, 2);
  EXPECT_EQ(report.columns.back().history.size(), 3U);
  EXPECT_EQ(table.solve(*system, table.random_columns(1), {.rtol = 1e-14, .max_iterations = 1}).reason,
            StopReason::max_iterations);
}

TEST_P(DenseSolve, TheRoundingFloorIsConvergenceOnlyWithoutATolerance) {
  const Table table = hilbert(singles, 4);
  const auto system = table.upload(device(), Layout::dense);
  const Values b = singles.rounded({0.3, -1.1, 0.7, -0.9});
  const TypedSolution free = table.solve(*system, b, {});
  EXPECT_EQ(free.reason, StopReason::precision);
  EXPECT_NEAR(free.residual_norm, length(minus(b, table.times(free.x))), 1e-3 * free.residual_norm);
  const TypedSolution bound = table.solve(*system, b, {.rtol = 1e-7});
  EXPECT_EQ(bound.reason, StopReason::stagnation);
  EXPECT_THAT(bound.message, HasSubstr("below what single precision allows"));
}

TEST_P(DenseSolve, ReportsASingularMatrixAndStillSolvesAConsistentSystem) {
  const Table exactly{doubles, {{1, 2, 4}, {2, 4, 8}, {1, 0, 1}}};
  const Table zero{doubles, Dense(3, Values(3))};
  const Table nearly{doubles, {{0.1, 0.2, 0.3}, {0.4, 0.5, 0.6}, {0.7, 0.8, 0.9}}};
  for (const Layout layout : kDenseLayouts) {
    for (const Table& table : {exactly, zero, nearly, hilbert(singles, 40)}) {
      const TypedSolution solution =
          table.solve(*table.upload(device(), layout), table.random_columns(1), {});
      EXPECT_EQ(solution.reason, StopReason::singular);
      EXPECT_THAT(solution.message, HasSubstr("the matrix is singular"));
      EXPECT_TRUE(std::isfinite(length(solution.x)));
    }
    const Table scaled{doubles, {{1e-20, 1}, {1e-20, -1}}};
    EXPECT_EQ(scaled.solve(*scaled.upload(device(), layout), {3, 1}, {}).reason, StopReason::rtol);
    EXPECT_EQ(exactly.solve(*exactly.upload(device(), layout), {7, 14, 2}, {}).reason, StopReason::rtol);
  }
}

TEST_P(DenseSolve, StartsFromAGuessAndGivesZeroForZero) {
  const Table table = Table::of(kScalars[2], Family::general, 20);
  const auto system = table.upload(device(), Layout::dense);
  const Values exact = table.random_columns(1);
  const SolveOptions options{.orientation = Orientation::adjoint};
  const Values b = table.oriented(Orientation::adjoint).times(exact);
  EXPECT_EQ(table.solve(*system, b, options, exact).iterations, 0);
  const TypedSolution solution = table.solve(*system, b, options, Values(20, 1));
  EXPECT_EQ(solution.iterations, 1);
  EXPECT_LE(length(minus(solution.x, exact)), 1e-13);
  EXPECT_EQ(table.solve(*system, Values(20), options, exact).x, Values(20));
}

TEST_P(DenseSolve, RequestsShareAPanelButNotTheirFates) {
  const Table table = Table::of(doubles, Family::general, 10);
  const auto system = table.upload(device(), Layout::dense);
  Values values = table.random_columns(2);
  const Raw good = encode(values, doubles);
  values[14] = std::numeric_limits<double>::quiet_NaN();
  const Raw bad = encode(values, doubles);
  std::vector<Raw> x(4, Raw(good.size()));
  std::stop_source stopped;
  stopped.request_stop();
  const std::vector<Request> requests{{{2, bad, {}, x[0]}},
                                      {{2, good, {}, x[1]}, stopped.get_token()},
                                      {{3, good, {}, x[2]}},
                                      {{2, good, {}, x[3]}}};
  const std::vector<Reply> replies = system->solve_together(requests, {});
  const auto error_of = [&](int k) {
    return refusal(Fault::invalid_input, [&] {
      if (replies[k].error) std::rethrow_exception(replies[k].error);
    });
  };
  EXPECT_THAT(error_of(0), HasSubstr("holds nan in row 4, column 1"));
  EXPECT_EQ(replies[1].report.columns.at(0).reason, StopReason::cancelled);
  EXPECT_EQ(x[1], Raw(good.size()));
  EXPECT_THAT(error_of(2), HasSubstr("has 20 values"));
  EXPECT_EQ(replies[3].report.block_width, 4);
  EXPECT_LE(length(minus(table.times(decode(x[3], doubles)), decode(good, doubles))), 1e-13);
}

TEST_P(DenseSolve, ManyColumnsGoInPanelsUnderALimit) {
  const auto small = open(2 << 20);
  const Table table = Table::of(doubles, Family::general, 40);
  EXPECT_GT(table.expect_solved(*table.upload(*small, Layout::dense), {}, 2000).to_device.count, 2);
}

TEST_P(DenseSolve, EveryKrylovMethodRunsOnIt) {
  for (const Scalars& scalars : kScalars) {
    for (const char* method : {"cg", "minres", "gmres", "fgmres", "bicgstab", "auto"}) {
      const bool hermitian = method == std::string("cg") || method == std::string("minres");
      const Table table =
          Table::of(scalars, hermitian ? Family::positive : Family::general, scalars.complex ? 41 : 44);
      const auto system = table.upload(device(), kDenseLayouts[scalars.single ? 1 : 0]);
      for (const Orientation orientation : kOrientations) {
        for (const char* preconditioner : {"none", "jacobi"}) {
          const SolveReport report = table.expect_solved(*system,
                                                         {.method = method,
                                                          .preconditioner = preconditioner,
                                                          .rtol = scalars.rtol(),
                                                          .orientation = orientation},
                                                         4);
          EXPECT_EQ(report.preconditioner, preconditioner);
          EXPECT_GT(report.columns.front().iterations, 2);
        }
      }
    }
  }
}

TEST_P(DenseSolve, IteratesAsOnTheSameMatrixInSparseForm) {
  Table table = Table::of(doubles, Family::general, 60);
  table.a[5].assign(60, 0);
  table.a[5][5] = 1;
  table.a[9][9] = 1e12;
  const auto dense_system = table.upload(device(), Layout::dense_by_rows);
  const auto sparse_system = table.upload(device(), Layout::coo);
  for (const SolveOptions& options :
       {SolveOptions{"gmres", "jacobi"},
        {"bicgstab", "jacobi"},
        {.method = "gmres", .preconditioner = "jacobi", .norm = Norm::preconditioned}}) {
    const Values b = table.random_columns(1);
    const TypedSolution one = table.solve(*dense_system, b, options);
    const TypedSolution other = table.solve(*sparse_system, b, options);
    EXPECT_EQ(std::pair(one.reason, one.iterations), std::pair(StopReason::rtol, other.iterations));
    EXPECT_LE(length(minus(one.x, other.x)), 1e-10);
  }
}

TEST_P(DenseSolve, AnIterationKnowsItsFloorAndItsHistory) {
  const Table table = Table::of(singles, Family::positive, 50);
  const auto system = table.upload(device(), Layout::dense);
  const Values b = table.random_columns(1);
  EXPECT_THAT(table.solve(*system, b, {"cg", "none", 1e-12}).message,
              HasSubstr("below what single precision allows"));
  const SolveOptions options{.method = "cg", .guess = Guess::history};
  table.expect_solved(*system, options);
  EXPECT_EQ(table.solve(*system, times(2, b), options).iterations, 0);
}

TEST_P(DenseSolve, AnUpdateRenewsFactorsAndIterations) {
  const Table first = Table::of(doubles, Family::positive, 25);
  const Table second = Table::of(doubles, Family::general, 25);
  const auto system = first.upload(device(), Layout::dense);
  first.expect_solved(*system, {"gmres"});
  first.expect_solved(*system, {});
  EXPECT_EQ(system->update({second.values(Layout::dense)}).setup, "rebuilt");
  EXPECT_FALSE(system->info().matrix.hermitian);
  EXPECT_EQ(system->info().preconditioners.at(0).name, "lu");
  EXPECT_TRUE(second.expect_solved(*system, {}).warm);
  second.expect_solved(*system, {"gmres"});
}

TEST_P(DenseSolve, IteratesWhereTheFactorsDoNotFit) {
  const Table table = Table::of(doubles, Family::positive, 400);
  const auto small = open(2'200'000);
  const auto system = table.upload(*small, Layout::dense);
  const SolveReport report = table.expect_solved(*system, {});
  EXPECT_EQ(report.method, "cg");
  EXPECT_THAT(report.choice, HasSubstr("do not fit"));
  EXPECT_THAT(refusal(Fault::out_of_memory, [&] { system->prepare({"direct"}); }),
              HasSubstr("out of device memory"));
}

TEST_P(DenseSolve, LeftToItselfFactorsOnlyOnceItIsAskedToSolve) {
  const Table table = Table::of(doubles, Family::general, 10);
  table.upload(device(), Layout::dense, {.resident_limit = 0})->prepare({});
  const auto system = table.upload(device(), Layout::dense);
  system->prepare({});
  EXPECT_TRUE(system->info().preconditioners.empty());
  system->prepare({"direct"});
  EXPECT_EQ(system->info().preconditioners.size(), 1U);
}

TEST_P(DenseSolve, LogsFlopsAndBytes) {
  const auto expect = [](const SolveReport& report, const std::string& name, int count, double flops,
                         double bytes) {
    const auto event = std::ranges::find(report.events, name, &EventReport::name);
    ASSERT_NE(event, report.events.end()) << name;
    EXPECT_EQ(std::tuple(event->count, event->flops, event->bytes), std::tuple(count, flops, bytes)) << name;
  };
  const Table square = Table::of(doubles, Family::general, 30);
  const SolveReport solved =
      square.expect_solved(*square.upload(device(), Layout::dense), {.log_events = true}, 2);
  expect(solved, "MatLUFactor", 1, 18000, 0);
  expect(solved, "MatSolve", 1, 2 * 900 * 2, 8 * (900 + 4 * 30));
  expect(solved, "MatMult", 1, 2 * 900 * 2, 8 * (900 + 4 * 30));

  const Table table = Table::random(kScalars[3], 20, 10, 1);
  const auto system = table.upload(device(), Layout::dense, {.resident_limit = 0});
  const SolveReport product = table.expect_product(
      *system, {.orientation = Orientation::adjoint, .log_events = true, .dense_block = 10});
  expect(product, "MatMultTranspose", 2, 8 * 200, 2 * 8 * (100 + 20));
  expect(product, "MatStream", 2, 0, 8 * 200);
  EXPECT_EQ(product.to_device.device_ms.has_value(), GetParam() == "cuda");
}

TEST_P(DenseSolve, NeverClaimsToSolveAnInconsistentSystem) {
  std::mt19937 random(3);
  const auto small = [&] { return static_cast<double>(random() % 19) - 9; };
  for (int trial = 0; trial < (GetParam() == "cpu" ? 3000 : 300); ++trial) {
    Table table{kScalars[trial % 2], Dense(3, Values(3))};
    for (int j = 0; j < 3; ++j) {
      table.a[0][j] = small();
      table.a[1][j] = small();
      table.a[2][j] = 2.0 * table.a[1][j] - table.a[0][j];
    }
    const TypedSolution solution =
        table.solve(*table.upload(device(), Layout::dense),
                    trial % 4 < 2 ? Values{1, 0, 0} : Values{1, 0, 0, 0, 1, 0}, {});
    ASSERT_EQ(solution.reason, StopReason::singular) << "trial " << trial << ": " << solution.message;
  }
}

TEST_P(DenseSolve, RefusesWhatItCannotDoByName) {
  Table table = Table::of(doubles, Family::positive, 70);
  table.a[40][66] = 5;
  table.a[66][40] = 6;
  table.a[7][7] = 0;
  for (const Layout layout : kDenseLayouts) {
    const auto system = table.upload(device(), layout);
    const auto refused = [&](const SolveOptions& options) {
      return refusal(Fault::unsuitable, [&] { system->prepare(options); });
    };
    EXPECT_THAT(refused({"cg"}), HasSubstr("A(40, 66) is 5 but A(66, 40) is 6"));
    EXPECT_THAT(refused({"gmres", "jacobi"}), HasSubstr("zero in row 7"));
    EXPECT_THAT(refused({"gmres", "ilu"}), HasSubstr("the ilu preconditioner is built on a sparse pattern"));
    EXPECT_THAT(refused({.method = "direct", .nullspace = NullspaceChoice::constant}),
                HasSubstr("takes no null space"));
    EXPECT_THAT(refusal(Fault::invalid_input,
                        [&] {
                          system->prepare({"gmres", "magic"});
                        }),
                HasSubstr("unknown preconditioner"));
  }
  EXPECT_THAT(
      refusal(Fault::too_large,
              [&] { table.upload(device(), Layout::dense, {.resident_limit = 0})->prepare({"direct"}); }),
      HasSubstr("it can only multiply"));
  const Raw values = table.values(Layout::dense);
  const MatrixInput second{
      {Layout::dense, IndexType::int32, ScalarType::float64, 70, 70, 4900}, {}, {}, values};
  EXPECT_THAT(refusal(Fault::invalid_input,
                      [&] { (void)table.upload(device(), Layout::dense, {.preconditioning = second}); }),
              HasSubstr("takes no preconditioning matrix"));
  EXPECT_THAT(refusal(Fault::invalid_input,
                      [&] { (void)table.upload(device(), Layout::coo, {.preconditioning = second}); }),
              HasSubstr("must be sparse"));
}

WS_TEST_ON_EACH_DEVICE(DenseSolve);

}  // namespace
}  // namespace warmsolve::solvers::test
