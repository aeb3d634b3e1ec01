// The heat equation on the unit square, with cold walls, by backward Euler: (I + dt L) u' = u.
// The matrix is uploaded and set up once. Each step sends only u, through shared memory.

#include <cmath>
#include <cstdio>
#include <numbers>
#include <vector>
#include <warmsolve/client.hpp>

constexpr int kSide = 127;
constexpr int kRows = kSide * kSide;
constexpr int kSteps = 50;
constexpr double kSpacing = 1.0 / (kSide + 1);
constexpr double kStep = 1e-3;

warmsolve::Session upload_matrix(const warmsolve::Client& client) {
  constexpr double kCoupling = kStep / (kSpacing * kSpacing);
  std::vector<int> offsets{0};
  std::vector<int> columns;
  std::vector<double> values;
  const auto add = [&](int column, double value) {
    columns.push_back(column);
    values.push_back(value);
  };
  for (int row = 0; row < kRows; ++row) {
    if (row >= kSide) add(row - kSide, -kCoupling);
    if (row % kSide > 0) add(row - 1, -kCoupling);
    add(row, 1 + 4 * kCoupling);
    if (row % kSide < kSide - 1) add(row + 1, -kCoupling);
    if (row < kRows - kSide) add(row + kSide, -kCoupling);
    offsets.push_back(static_cast<int>(columns.size()));
  }
  return client.upload(
      warmsolve::view_matrix(warmsolve::v1::LAYOUT_CSR, kRows, kRows, offsets, columns, values),
      {.temporary = true});  // The daemon drops it when this program ends.
}

int main() try {
  const warmsolve::Client client;  // $WARMSOLVE_SERVER, or else a private daemon.
  const warmsolve::Session session = upload_matrix(client);

  warmsolve::Vector u = client.allocate(kRows);
  const auto wave = [](int point) { return std::sin(std::numbers::pi * (point + 1) * kSpacing); };
  for (int row = 0; row < kRows; ++row) u[row] = wave(row % kSide) * wave(row / kSide);

  for (int step = 1; step <= kSteps; ++step) {
    const warmsolve::v1::SolveReport report = session.solve(u, u, {.guess = u});
    if (!report.converged()) throw std::runtime_error(report.message());
    if (step == 1 || step % 10 == 0) {
      std::printf("step %2d: centre %.6f, %.2f ms\n", step, u[kRows / 2], report.timing_ms().total());
    }
  }

  // The start is an eigenvector of L, so each step only scales it.
  const double eigenvalue = 4 * (1 - std::cos(std::numbers::pi * kSpacing)) / (kSpacing * kSpacing);
  const double error = std::abs(u[kRows / 2] - std::pow(1 + kStep * eigenvalue, -kSteps));
  std::printf("error at the centre: %.1e\n", error);
  return error < 1e-6 ? 0 : 1;
} catch (const std::exception& error) {
  std::fprintf(stderr, "heat: %s\n", error.what());
  return 1;
}
