#include "tests/solvers/table.hpp"

#include <limits>

namespace warmsolve::solvers::test {

Table Table::random(const Scalars& scalars, int rows, int columns, unsigned seed) {
  const Values all = scalars.rounded(random_values(rows * columns, scalars.complex, seed));
  Table table{scalars};
  for (auto row = all.begin(); row != all.end(); row += columns) table.a.emplace_back(row, row + columns);
  return table;
}

Table Table::of(const Scalars& scalars, Family family, int n, bool dominant) {
  Table table = random(scalars, n, n, n);
  Dense& a = table.a;
  for (int i = 0; i < n; ++i) {
    for (int j = 0; j < i && family != Family::general; ++j)
      a[i][j] = family == Family::complex_symmetric ? a[j][i] : std::conj(a[j][i]);
    const bool negative = family == Family::negative || (family == Family::indefinite && i % 2 == 1);
    a[i][i] = (negative ? -1 : 1) * std::ceil(4 * std::sqrt(n) + i % 7);
  }
  if (!dominant) std::ranges::reverse(a);
  return table;
}

Table Table::oriented(Orientation orientation) const {
  if (orientation == Orientation::plain) return *this;
  Table mirror{scalars, Dense(columns(), Values(rows()))};
  for (int i = 0; i < rows(); ++i) {
    for (int j = 0; j < columns(); ++j)
      mirror.a[j][i] = orientation == Orientation::adjoint ? std::conj(a[i][j]) : a[i][j];
  }
  return mirror;
}

Values Table::random_columns(int count, unsigned seed) const {
  return scalars.rounded(random_values(columns() * count, scalars.complex, 1000 + seed));
}

Values Table::times(const Values& x) const {
  Values y;
  for (std::size_t first = 0; first < x.size(); first += columns()) {
    for (const Values& row : a) {
      Complex& sum = y.emplace_back();
      for (std::size_t j = 0; j < row.size(); ++j) sum += row[j] * x[first + j];
    }
  }
  return y;
}

double Table::rounding(const Values& x) const {
  double squares = 0;
  for (const Values& row : a) squares += std::pow(length(row), 2);
  return 4 * scalars.epsilon() * std::sqrt(squares) * length(x);
}

Raw Table::values(Layout layout) const {
  Values all;
  for (const Values& line :
       oriented(layout == Layout::dense ? Orientation::transposed : Orientation::plain).a)
    all.insert(all.end(), line.begin(), line.end());
  return encode(all, scalars);
}

std::unique_ptr<System> Table::upload(Device& device, Layout layout, SystemInput settings) const {
  std::vector<std::int32_t> row_of;
  std::vector<std::int32_t> column_of;
  Values entries;
  for (int i = 0; i < rows() && layout == Layout::coo; ++i) {
    for (int j = 0; j < columns(); ++j) {
      if (a[i][j] == 0.0) continue;
      row_of.push_back(i);
      column_of.push_back(j);
      entries.push_back(a[i][j]);
    }
  }
  const Raw raw = is_dense(layout) ? values(layout) : encode(entries, scalars);
  settings.shape = {layout,       IndexType::int32,
                    scalars.type, rows(),
                    columns(),    static_cast<std::int64_t>(raw.size() / scalar_bytes(scalars.type))};
  settings.row_indices = bytes(row_of);
  settings.column_indices = bytes(column_of);
  settings.values = raw;
  return device.create_system(settings);
}

SolveReport Table::expect_product(System& system, const SolveOptions& options, int count) const {
  const Table used = oriented(options.orientation);
  const Values x = used.random_columns(count);
  const Values expected = used.times(x);
  Raw y = encode(Values(expected.size(), std::numeric_limits<double>::quiet_NaN()), scalars);
  SolveReport report = system.multiply({count, encode(x, scalars), {}, y}, options, {});
  EXPECT_LE(length(minus(decode(y, scalars), expected)), used.rounding(x))
      << scalars.name << ", " << rows() << " x " << columns() << ", orientation "
      << static_cast<int>(options.orientation) << ", " << count << " columns";
  return report;
}

TypedSolution Table::solve(System& system, const Values& b, const SolveOptions& options,
                           const Values& guess) const {
  Raw x = encode(Values(b.size(), std::numeric_limits<double>::quiet_NaN()), scalars);
  const SolveReport report =
      system.solve({std::ssize(b) / rows(), encode(b, scalars), encode(guess, scalars), x}, options, {});
  return {report.columns.front(), decode(x, scalars), report};
}

SolveReport Table::expect_solved(System& system, const SolveOptions& options, int count) const {
  SCOPED_TRACE(::testing::Message() << scalars.name << ", order " << rows() << ", " << options.method
                                    << " with " << options.preconditioner << ", orientation "
                                    << static_cast<int>(options.orientation));
  const Table used = oriented(options.orientation);
  const Values all = random_columns(count);
  const TypedSolution solution = solve(system, all, options);
  EXPECT_EQ(std::ssize(solution.report.columns), count);
  std::ptrdiff_t first = 0;
  for (const ColumnReport& column : solution.report.columns) {
    const Values b(all.begin() + first, all.begin() + first + rows());
    const Values x(solution.x.begin() + first, solution.x.begin() + first + rows());
    const double residual = length(minus(b, used.times(x)));
    EXPECT_EQ(column.reason, StopReason::rtol) << column.message;
    EXPECT_NEAR(column.residual_norm, residual, used.rounding(x) + 1e-3 * residual);
    EXPECT_LE(residual, 1.1 * options.rtol.value_or(default_rtol(scalars.single)) * length(b));
    first += rows();
  }
  return solution.report;
}

}  // namespace warmsolve::solvers::test
