// What packing does for large matrices: it cuts long rows into pieces, and finds stencils.

#include <random>

#include "tests/solvers/typed.hpp"

namespace warmsolve::solvers::test {
namespace {

using Packing = OnEachDevice;
WS_TEST_ON_EACH_DEVICE(Packing);

/// Dominant, with rows of these lengths at random places among short ones. The last row is one of them.
Sparse with_rows_of(const std::vector<int>& lengths, int n, bool complex, unsigned seed) {
  std::mt19937 engine(seed);
  const Values values = random_values(n, complex, seed);
  Sparse a(n);
  for (int i = 0; i < n; ++i) a[i] = {{i, 4}, {(i + 1) % n, values[i]}};
  for (int i = n - 1; const int length : lengths) {
    while (std::ssize(a[i]) < length)
      a[i].emplace(engine() % n, values[engine() % n] / static_cast<double>(length));
    i -= 1 + static_cast<int>(engine() % 70);
  }
  return a;
}

void expect_products(const TypedSystem& system, int columns) {
  const auto n = static_cast<int>(system.a.size());
  const Values x = system.scalars.rounded(random_values(n * columns, system.scalars.complex, 9));
  const Raw given = encode(x, system.scalars);
  Raw result(given.size());
  system.system->multiply({columns, given, {}, result}, {}, {});
  const Values y = decode(result, system.scalars);
  for (int k = 0; k < columns; ++k) {
    const Values expected = times(system.a, {x.begin() + k * n, x.begin() + (k + 1) * n});
    for (int i = 0; i < n; ++i)
      ASSERT_LT(std::abs(y[k * n + i] - expected[i]), 100 * system.scalars.epsilon()) << i << ", " << k;
  }
}

TEST_P(Packing, LongRowsMultiplyAndSolveWhereverTheirPiecesEnd) {
  const std::vector lengths{5000, 511, 512, 513, 1024, 1025, 3583, 3584, 3585};
  for (unsigned seed = 0; const Scalars& scalars : kScalars) {
    SCOPED_TRACE(scalars.name);
    const int n = seed % 2 == 0 ? 5003 : 70'001;  // The second needs more than 16 bits for a column.
    TypedSystem system(device(), scalars, with_rows_of(lengths, n, scalars.complex, ++seed));
    const Values exact = random_values(n, scalars.complex, seed);
    for (int round = 0; round < 2; ++round) {
      for (const int columns : {1, 5}) expect_products(system, columns);
      for (const char* pc : {"jacobi", "chebyshev", "amg"})
        system.expect_solved(times(system.a, exact), exact,
                             {.method = "gmres", .preconditioner = pc, .rtol = scalars.rtol()});
      Sparse changed = system.a;
      changed.back().begin()->second += 0.5;
      system.update(changed);
    }
  }
}

/// Rows of one stencil, which wraps around. Every `irregular`-th row has random columns instead.
Sparse with_stencil(int length, int irregular, bool complex) {
  // A GPU gives longer rows a lane each only if there are enough to fill it.
  const int n = length > 7 ? 271'001 : 1'100'000 / length + 7;
  std::mt19937 engine(length);
  const Values values = random_values(n, complex, length);
  Sparse a(n);
  for (int i = 0; i < n; ++i) {
    for (int k = 0; std::ssize(a[i]) < length; ++k) {
      const int distance = i % irregular == 0 && k > 0 ? static_cast<int>(engine() % n) : k * k * k;
      a[i].emplace((i + distance) % n, k == 0 ? 1 : values[engine() % n] / static_cast<double>(length));
    }
  }
  return a;
}

TEST_P(Packing, StencilsOfAnyLengthStandInForTheColumnsWhereTheyAreFew) {
  const auto column_bytes = [](const TypedSystem& system) {
    const MatrixInfo info = system.system->info().matrix;
    const int value_bytes = (system.scalars.single ? 4 : 8) * (system.scalars.complex ? 2 : 1);
    return static_cast<double>(info.packed_bytes) / static_cast<double>(info.entries) - value_bytes;
  };
  for (int turn = 0; const int length : {8, 11, 7, 6, 5, 4, 2}) {
    const Scalars& scalars = kScalars[turn++ % kScalars.size()];
    SCOPED_TRACE(length);
    const TypedSystem system(device(), scalars, with_stencil(length, 2003, scalars.complex));
    for (const int columns : {1, 3}) expect_products(system, columns);
    EXPECT_LT(column_bytes(system), 1);
  }
  EXPECT_GT(column_bytes(TypedSystem(device(), kScalars[0], with_stencil(7, 100, false))), 2);
}

}  // namespace
}  // namespace warmsolve::solvers::test
