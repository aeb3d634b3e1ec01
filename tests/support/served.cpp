#include "tests/support/served.hpp"

#include <algorithm>
#include <cmath>
#include <thread>

namespace warmsolve::testing {

Csr tridiagonal(int rows, double beside) {
  const int reach = beside == 0 ? 0 : 1;
  Csr matrix;
  for (int row = 0; row < rows; ++row) {
    for (int column = std::max(row - reach, 0); column <= std::min(row + reach, rows - 1); ++column) {
      matrix.columns.push_back(column);
      matrix.values.push_back(column == row ? 2 : beside);
    }
    matrix.offsets.push_back(static_cast<std::int32_t>(matrix.values.size()));
  }
  return matrix;
}

Csr laplacian(int side) {
  Csr matrix;
  for (int row = 0; row < side * side; ++row) {
    for (const int column : {row - side, row - 1, row, row + 1, row + side}) {
      if (column < 0 || column >= side * side || (column / side != row / side && column % side != row % side))
        continue;
      matrix.columns.push_back(column);
      matrix.values.push_back(column == row ? 4 : -1);
    }
    matrix.offsets.push_back(static_cast<std::int32_t>(matrix.values.size()));
  }
  return matrix;
}

std::vector<double> distinct_numbers(std::size_t count, double scale) {
  std::vector<double> numbers(count);
  for (std::size_t i = 0; i < count; ++i) numbers[i] = scale * static_cast<double>(i + 1);
  return numbers;
}

std::size_t count_misplaced(std::span<const double> numbers) {
  std::size_t wrong = 0;
  for (std::size_t i = 0; i < numbers.size(); ++i)
    wrong += std::abs(numbers[i] - static_cast<double>(i + 1)) < 1e-3 ? 0 : 1;
  return wrong;
}

std::vector<double> ends(int rows, double scale) {
  std::vector<double> b(rows);
  b.front() = b.back() = scale;
  return b;
}

v1::Options options(const std::vector<std::pair<std::string, std::string>>& given) {
  v1::Options result;
  for (const auto& [name, text] : given) set_option(result, name, text);
  return result;
}

void expect_still_solves(const Client& client, v1::Path path) {
  const Session session = client.upload(tridiagonal(10).view());
  std::vector<double> x(10);
  EXPECT_TRUE(
      session.solve(ends(10), x, {.options = options({{"rtol", "1e-10"}}), .path = path}).converged());
  EXPECT_THAT(x, all_near(1));
  session.drop();
}

Session upload_endless(const Client& client) {
  Session session = client.upload(tridiagonal(kSanitized ? 300'000 : 1'000'000).view());
  std::vector<double> x = endless_rhs(session);
  v1::Options warm_up = endless_options();
  warm_up.set_max_iterations(1);
  session.solve(x, x, {.options = warm_up});
  return session;
}

v1::Options endless_options() {
  return options({{"method", "cg"}, {"pc", "none"}, {"rtol", "1e-10"}, {"max-iterations", "2000000000"}});
}

std::vector<double> endless_rhs(const Session& session) {
  std::vector<double> b(session.rows());
  b.front() = 1;
  return b;
}

void await_requests(const Session& session, int count) {
  ASSERT_TRUE(eventually([&] { return session.describe().requests() == count; }));
  std::this_thread::sleep_for(std::chrono::milliseconds(300));
}

EndlessSolve::EndlessSolve(const Session& session, v1::Path path) {
  const auto before = static_cast<int>(session.describe().requests());
  result_ = std::async(std::launch::async, [session, path, stop = stop_.get_token()] {
    std::vector<double> x = endless_rhs(session);
    session.solve(x, x, {.options = endless_options(), .path = path, .control = {.stop = stop}});
  });
  await_requests(session, before + 1);
}

}  // namespace warmsolve::testing
