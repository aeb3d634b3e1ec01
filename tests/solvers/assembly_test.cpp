// Input in each layout, its validation and analysis, and products with the packed form.

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>
#include <random>

#include "tests/solvers/fixture.hpp"

namespace warmsolve::solvers::test {
namespace {

using Assembly = OnEachDevice;
WS_TEST_ON_EACH_DEVICE(Assembly);

/// A matrix in any layout, its entries shuffled within each row or column.
template <class Integer>
struct Arrays {
  MatrixShape shape;
  std::vector<Integer> rows;
  std::vector<Integer> columns;
  Vector values;

  Arrays(const Triplets& a, Layout layout) : shape(input_of(a).shape) {
    shape.layout = layout;
    shape.index_type = sizeof(Integer) == 4 ? IndexType::int32 : IndexType::int64;
    std::vector<int> order(a.values.size());
    std::iota(order.begin(), order.end(), 0);
    std::shuffle(order.begin(), order.end(), std::mt19937(5));
    const auto& major = layout == Layout::csr ? a.rows : a.columns;
    if (layout != Layout::coo)
      std::stable_sort(order.begin(), order.end(), [&](int e, int f) { return major[e] < major[f]; });
    std::vector<Integer> offsets(a.n + 1);
    for (const int e : order) {
      rows.push_back(a.rows[e]);
      columns.push_back(a.columns[e]);
      values.push_back(a.values[e]);
      ++offsets[major[e] + 1];
    }
    std::partial_sum(offsets.begin(), offsets.end(), offsets.begin());
    if (layout != Layout::coo) (layout == Layout::csr ? rows : columns) = offsets;
  }

  [[nodiscard]] SystemInput input() const { return {shape, bytes(rows), bytes(columns), bytes(values)}; }
};

/// Symmetric, with a few very long rows among short and empty ones. Values are multiples of `grain`.
Triplets uneven_matrix(int n, double grain, unsigned seed) {
  std::mt19937 engine(seed);
  Triplets a{n};
  std::vector<bool> used(n);
  for (int i = 0; i < n; ++i) {
    const unsigned length = engine() % 1000 == 0 ? engine() % 3000 : engine() % 3;
    for (unsigned k = 0; k < length; ++k) {
      const auto j = static_cast<int>(engine() % 8 == 0 ? engine() % n : (i + engine() % 40) % n);
      const double value = grain * static_cast<int>(engine() % 9 - 4);
      a.add(i, j, value);
      a.add(j, i, value);
      used[i] = used[j] = true;
    }
  }
  for (int i = 0; i < n; ++i) {
    if (used[i]) a.add(i, i, 32 * grain);
  }
  return a;
}

/// With b = A x as the guess's product, the residual shows any entry that the library has wrong.
void expect_same_product(System& system, const Triplets& a) {
  const Vector x = noise(a.n);
  SolveOptions options = with("none");
  options.max_iterations = 0;
  options.nullspace = NullspaceChoice::none;
  const Solution solution = solve(system, a * x, options, x);
  EXPECT_LT(solution.relative_residual, 1e-14);
  EXPECT_EQ(solution.reason, StopReason::rtol);
}

TEST_P(Assembly, EveryLayoutAndValueWidthGivesTheReferenceProduct) {
  unsigned seed = 0;
  for (const int n : {1, 31, 33, 1000, 150000}) {
    for (const double grain : {0.25, 4097.0, 0.1}) {  // Exact in half, single and double precision.
      Triplets a = uneven_matrix(n, grain, ++seed);
      a.add(0, 0, 64 * grain);
      const auto layout = static_cast<Layout>((seed + seed / 3) % 3);
      SCOPED_TRACE(seed);
      expect_same_product(*device().create_system(Arrays<std::int32_t>(a, layout).input()), a);
      expect_same_product(*device().create_system(Arrays<std::int64_t>(a, layout).input()), a);
    }
  }
}

TEST_P(Assembly, NewValuesGiveTheBytesOfAFreshUpload) {
  Triplets sorted{300};
  for (int i = 0; i < 300; ++i) {
    for (int j = i % 7; j < 300; j += 40) sorted.add(i, j, 1);
  }
  Triplets repeated = sorted;
  for (int i = 0; i < 300; i += 3) repeated.add(i, i % 7, 1);
  const auto expect_fresh = [](SystemInput input) {
    const Vector values = noise(static_cast<int>(input.shape.entries));
    const auto updated = device().create_system(input);
    updated->update({bytes(values)});
    input.values = bytes(values);
    const auto fresh = device().create_system(input);
    const SolveOptions options{.method = "gmres", .preconditioner = "none", .max_iterations = 3};
    EXPECT_EQ(solve(*updated, noise(300), options).x, solve(*fresh, noise(300), options).x);
  };
  for (const Triplets& a : {sorted, repeated, uneven_matrix(300, 1, 1)}) {
    expect_fresh(input_of(a));
    for (const Layout layout : {Layout::csr, Layout::csc, Layout::coo})
      expect_fresh(Arrays<std::int64_t>(a, layout).input());
  }
}

TEST_P(Assembly, SubnormalHalvesAreExact) {
  Triplets a = tridiagonal(64).scaled(0x1p-24);
  a.append(tridiagonal(64).scaled(0x1p-15));
  expect_same_product(*upload(a), a);
}

TEST_P(Assembly, CompressedColumnsAreNotMistakenForRows) {
  const Triplets a{2, {0, 0, 1}, {0, 1, 1}, {2, 1, 1}};
  for (const Layout layout : {Layout::csr, Layout::csc, Layout::coo}) {
    Vector sums(2);
    device()
        .create_system(Arrays<std::int32_t>(a, layout).input())
        ->row_sums(std::as_writable_bytes(std::span(sums)));
    EXPECT_EQ(sums, (Vector{3, 1}));
  }
}

TEST_P(Assembly, UnevenRowsCostLittlePadding) {
  const MatrixInfo info = upload(uneven_matrix(200000, 0.1, 3))->info().matrix;
  EXPECT_GT(info.longest_row, 300);
  EXPECT_LT(info.packed_bytes, 3 * 12 * info.entries);
}

TEST_P(Assembly, AnalysisDescribesTheMatrix) {
  Triplets a = tridiagonal(10).scaled(-1);
  a.append(identity(3));
  a.add(0, 11, 5);  // In a fixed row's column, so it does not count against symmetry.
  a.add(4, 5, 1e-15);
  const MatrixInfo info = upload(a)->info().matrix;
  EXPECT_EQ(info.entries, 28 + 3 + 1);
  EXPECT_TRUE(info.symmetric);
  EXPECT_EQ(info.diagonal_sign, DiagonalSign::negative);
  EXPECT_EQ(info.fixed_rows, 3);
  EXPECT_EQ(info.zero_diagonals, 0);
  EXPECT_EQ(info.longest_row, 3);
  a.add(4, 5, 1e-7);
  EXPECT_FALSE(upload(a)->info().matrix.symmetric);
}

TEST_P(Assembly, BadArraysAreRefusedWithTheirPlace) {
  const auto refuse = [](const SystemInput& input) {
    return refusal(Fault::invalid_input, [&] { device().create_system(input); });
  };
  const Arrays<std::int64_t> good(identity(3), Layout::csr);
  auto bad = good;
  bad.rows = {0, 2, 1, 3};
  EXPECT_THAT(refuse(bad.input()), HasSubstr("row offset 2 (counting from 0) is 1"));
  bad.rows = {0, 1, 2, 2};
  EXPECT_THAT(refuse(bad.input()), HasSubstr("row offset 3"));
  for (const std::int64_t column : {std::int64_t{-1}, std::int64_t{3}, std::int64_t{1} << 32}) {
    bad = good;
    bad.columns[1] = column;
    EXPECT_THAT(refuse(bad.input()),
                HasSubstr("entry 1 (counting from 0) has column " + std::to_string(column)));
  }
  for (const double value : {std::nan(""), std::numeric_limits<double>::infinity()}) {
    bad = good;
    bad.values[2] = value;
    EXPECT_THAT(refuse(bad.input()), HasSubstr("row 2, column 2"));
  }
  EXPECT_THAT(refuse(input_of({2, {1, 1}, {0, 0}, {1e308, 1e308}})), HasSubstr("inf in row 1, column 0"));
  bad = good;
  bad.values.pop_back();
  EXPECT_THAT(refuse(bad.input()), HasSubstr("values take 16 bytes where its shape needs 24"));
  bad.shape.entries = (std::int64_t{1} << 31) + 5;
  EXPECT_THAT(refuse(bad.input()), HasSubstr("past the limits"));
  EXPECT_THAT(refuse(input_of({1000000000, {0}, {0}, {1}})), HasSubstr("most of its rows are empty"));
  solve_and_check(tridiagonal(10), ones(10), with("none"));
}

}  // namespace
}  // namespace warmsolve::solvers::test
