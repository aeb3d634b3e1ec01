// Blocks of columns, and requests that are solved together.

#include <cmath>
#include <limits>

#include "tests/solvers/choices.hpp"
#include "tests/solvers/typed.hpp"

namespace warmsolve::solvers::test {
namespace {

using Blocks = OnEachDevice;
WS_TEST_ON_EACH_DEVICE(Blocks);

template <class T>
std::vector<T> column_of(const std::vector<T>& block, int n, int k) {
  return {block.begin() + std::ptrdiff_t{k} * n, block.begin() + std::ptrdiff_t{k + 1} * n};
}

Vector joined(const std::vector<Vector>& columns) {
  Vector block;
  for (const Vector& column : columns) block.insert(block.end(), column.begin(), column.end());
  return block;
}

/// Columns that differ in scale and in the iterations that they need. The third is zero.
std::vector<Vector> varied_columns(const Triplets& a, int count) {
  std::vector<Vector> columns;
  for (int k = 0; k < count; ++k) {
    Vector b = k % 3 == 1 ? unit(a.n, k) : a * noise(a.n, k + 1);
    for (double& value : b) value *= k == 2 ? 0 : std::pow(1e20, k % 5 - 2);
    columns.push_back(std::move(b));
  }
  return columns;
}

/// Expects each column of a block to be what it is alone, but for rounding.
void expect_as_if_alone(System& system, const Triplets& a, const std::vector<Vector>& columns,
                        const SolveOptions& options) {
  const Sparse rows = sparse(a);
  // The reference adds a row's terms one after another.
  const double per_term = 0x1p-52 * std::sqrt(system.info().matrix.longest_row);
  const Solution block = solve(system, joined(columns), options);
  ASSERT_EQ(block.report.columns.size(), columns.size());
  EXPECT_EQ(block.report.block_width, std::min<int>(columns.size(), kWidestBlock));
  for (int k = 0; k < std::ssize(columns); ++k) {
    SCOPED_TRACE(k);
    const Solution alone = solve(system, columns[k], options);
    const ColumnReport& report = block.report.columns[k];
    const Vector x = column_of(block.x, a.n, k);
    EXPECT_EQ(report.reason, alone.reason) << report.message;
    EXPECT_NEAR(report.iterations, alone.iterations, 1 + 0.15 * alone.iterations);
    EXPECT_LE(distance(x, alone.x), 1e-6 * norm(alone.x));
    const double rounding = per_term * size_of_terms(rows, Values(x.begin(), x.end()));
    EXPECT_NEAR(report.residual_norm, distance(a * x, columns[k]), rounding);
  }
}

TEST_P(Blocks, EachColumnIsSolvedAsIfAlone) {
  const Triplets a =
      diffusion({45, 44, 1}, [](Point p, int) { return 1.1 + std::sin(0.7 * p[0] + 0.2 * p[1]); });
  const auto system = upload(a);
  std::vector<SolveOptions> solvers = every_solver();
  solvers.push_back(in_order("direct", "auto"));
  for (SolveOptions options : solvers) {
    SCOPED_TRACE(label(options));
    options.restart = 60;
    expect_as_if_alone(*system, a, varied_columns(a, 5), options);
  }
}

TEST_P(Blocks, ColumnsKeepTheirOwnPreconditionedNorms) {
  const Triplets a = laplacian({45, 44, 1});
  const auto system = upload(a);
  for (const char* method : {"cg", "minres", "gmres", "bicgstab"}) {
    SCOPED_TRACE(method);
    SolveOptions options = in_order(method, "amg");
    options.norm = Norm::preconditioned;
    expect_as_if_alone(*system, a, varied_columns(a, 4), options);
  }
}

TEST_P(Blocks, EveryWidthServesLargeAndUnevenMatrices) {
  Vector coordinates;
  Triplets arrow = tridiagonal(9000);
  for (int i = 2; i < arrow.n; ++i) arrow.link(0, i, 0.01);
  for (const Triplets& a :
       {laplacian({300, 290, 1}).renumbered(3), truss({14, 13, 12}, coordinates), arrow}) {
    const auto system = upload(a);
    for (const int count : {2, 7, 11}) expect_as_if_alone(*system, a, varied_columns(a, count), with("amg"));
  }
}

TEST_P(Blocks, ColumnsShareANullSpace) {
  const Triplets a = laplacian({50, 41, 1}, true);
  std::vector<Vector> columns{a * noise(a.n, 1), unit(a.n, 3), a * noise(a.n, 2)};
  const auto system = upload(a);
  for (const char* method : {"cg", "gmres"}) expect_as_if_alone(*system, a, columns, in_order(method, "amg"));
}

TEST_P(Blocks, AllScalarTypesAndGuesses) {
  constexpr int kRows = 700;
  constexpr int kColumns = 9;
  unsigned seed = 0;
  for (const Scalars& scalars : kScalars) {
    for (const char* method : {"cg", "minres", "gmres", "bicgstab", "direct"}) {
      SCOPED_TRACE(std::string(scalars.name) + " " + method);
      const Family family = needs_hermitian(method) ? Family::negative : Family::general;
      const TypedSystem system(device(), scalars,
                               random_matrix({family, kRows, scalars.complex, ++seed, 1, seed % 2 == 0}));
      const Values exact = random_values(kRows * kColumns, scalars.complex, seed);
      Values b;
      for (int k = 0; k < kColumns; ++k) {
        const Values column = times(system.a, column_of(exact, kRows, k));
        b.insert(b.end(), column.begin(), column.end());
      }
      const SolveOptions options =
          in_order(method, method[0] == 'd' ? "auto" : "chebyshev", {}, scalars.rtol());
      for (const Values& guess : {Values{}, random_values(kRows * kColumns, scalars.complex, 99)}) {
        const TypedSolution block = system.solve(b, options, guess);
        EXPECT_EQ(block.report.block_width, kWidestBlock);
        for (int k = 0; k < kColumns; ++k) {
          EXPECT_EQ(block.report.columns.at(k).reason, StopReason::rtol);
          const Values wanted = column_of(exact, kRows, k);
          EXPECT_LE(length(minus(column_of(block.x, kRows, k), wanted)),
                    100 * scalars.rtol() * length(wanted));
        }
      }
    }
  }
}

TEST_P(Blocks, ABlockGivesTheSameBytesWhateverItsOtherColumnsHold) {
  const Triplets a = laplacian({120, 110, 1});
  const auto system = upload(a);
  const Vector b = noise(a.n);
  const Vector first = solve(*system, joined({noise(a.n, 2), b, ones(a.n)}), with("amg")).x;
  const Vector second = solve(*system, joined({Vector(a.n), b, unit(a.n, 5)}), with("amg")).x;
  EXPECT_EQ(column_of(first, a.n, 1), column_of(second, a.n, 1));
}

TEST_P(Blocks, RequestsKeepTheirOwnErrorsAndCancellations) {
  const Triplets a = laplacian({30, 30, 1});
  const auto system = upload(a);
  std::vector<Vector> vectors{noise(a.n, 1), noise(2 * a.n, 2), noise(a.n, 3), noise(a.n - 1),
                              noise(2 * a.n, 4)};
  vectors[1][a.n + 7] = std::numeric_limits<double>::quiet_NaN();
  const std::vector<Vector> given = vectors;
  std::stop_source cancelled;
  cancelled.request_stop();
  std::vector<Request> requests;
  requests.reserve(vectors.size());
  for (Vector& v : vectors)
    requests.push_back({{v.size() > 900 ? 2 : 1, bytes(v), {}, std::as_writable_bytes(std::span(v))}});
  requests[2].stop = cancelled.get_token();

  const std::vector<Reply> replies = system->solve_together(requests, with("jacobi"));
  const auto error_of = [&](int k) {
    return refusal(Fault::invalid_input, [&] {
      if (replies[k].error) std::rethrow_exception(replies[k].error);
    });
  };
  EXPECT_THAT(error_of(1), HasSubstr("row 7, column 1"));
  EXPECT_EQ(replies[2].report.columns.back().reason, StopReason::cancelled);
  EXPECT_EQ(vectors[2], given[2]);
  EXPECT_THAT(error_of(3), HasSubstr("899 values"));
  for (const int k : {0, 4}) {
    ASSERT_FALSE(replies[k].error);
    EXPECT_GT(replies[k].report.block_width, 2);
    for (int c = 0; c < requests[k].block.columns; ++c)
      EXPECT_LE(relative_residual(a, column_of(vectors[k], a.n, c), column_of(given[k], a.n, c)), 1e-10);
  }
}

TEST_P(Blocks, AColumnThatDefeatsTheRouteGoesOnAlone) {
  // The first part is solved at once. Only a column that reaches the second shows how slow Jacobi is there.
  Triplets a = identity(2000);
  const int easy = a.n;
  a.append(tridiagonal(6000));
  const auto system = upload(a);
  const std::vector<Vector> columns{unit(a.n, 0), unit(a.n, 1), unit(a.n, easy + 9), unit(a.n, 2)};
  const Solution block = solve(*system, joined(columns), {.max_iterations = 1000, .expected_solves = 1});
  for (int k = 0; k < 4; ++k) {
    EXPECT_TRUE(converged(block.report.columns.at(k).reason)) << block.report.columns[k].message;
    EXPECT_LE(relative_residual(a, column_of(block.x, a.n, k), columns[k]), 1e-8);
  }
}

TEST_P(Blocks, WhatABlockTookIsGivenBackAndFullMemoryOnlyNarrowsIt) {
  const Triplets a = tridiagonal(10000);
  const auto small = open(std::int64_t{64} << 20);
  const auto system = small->create_system(input_of(a));
  const std::vector<Vector> columns = varied_columns(a, 8);
  const SolveOptions direct = in_order("direct", "auto", {}, 1e-8);
  solve(*system, columns[0], direct);
  EXPECT_EQ(solve(*system, joined(columns), direct).report.block_width, kWidestBlock);
  {
    std::vector<std::unique_ptr<System>> others;
    refusal(Fault::out_of_memory, [&] {
      while (true) others.push_back(small->create_system(input_of(tridiagonal(2000))));
    });
    const Solution block = solve(*system, joined(columns), direct);
    for (const int k : {0, 7}) EXPECT_LE(relative_residual(a, column_of(block.x, a.n, k), columns[k]), 1e-8);
  }
  const std::int64_t wide = system->info().bytes;
  EXPECT_TRUE(system->shrink());
  EXPECT_GE(wide - system->info().bytes, 7 * 6 * std::ssize(bytes(columns[0])));
  EXPECT_FALSE(system->shrink());
  EXPECT_EQ(solve(*system, joined(columns), direct).report.block_width, kWidestBlock);
}

TEST_P(Blocks, LittleMemoryNarrowsABlock) {
  const Triplets a = laplacian({200, 200, 1});
  const auto small = open(std::int64_t{24} << 20);
  const auto system = small->create_system(input_of(a));
  const std::vector<Vector> columns = varied_columns(a, 8);
  const Solution block = solve(*system, joined(columns), with("jacobi"));
  EXPECT_GT(block.report.block_width, 1);
  EXPECT_LT(block.report.block_width, kWidestBlock);
  EXPECT_LE(relative_residual(a, column_of(block.x, a.n, 7), columns[7]), 1e-10);
}

}  // namespace
}  // namespace warmsolve::solvers::test
