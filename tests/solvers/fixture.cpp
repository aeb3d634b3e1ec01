#include "tests/solvers/fixture.hpp"

#include <cstdlib>
#include <limits>
#include <map>

namespace warmsolve::solvers::test {

SystemInput input_of(const Triplets& a) {
  return {{Layout::coo, IndexType::int32, ScalarType::float64, a.n, a.n,
           static_cast<std::int64_t>(a.values.size())},
          bytes(a.rows),
          bytes(a.columns),
          bytes(a.values)};
}

SolveOptions with(const std::string& preconditioner, std::optional<double> rtol) {
  return {"cg", preconditioner, rtol};
}

Solution solve(System& system, const Vector& b, const SolveOptions& options, const Vector& guess,
               std::stop_token stop) {
  Vector x(b.size(), std::numeric_limits<double>::quiet_NaN());
  const auto columns =
      std::max<std::int64_t>(1, static_cast<std::int64_t>(b.size()) / system.info().matrix.rows);
  const SolveReport report = system.solve(
      {columns, bytes(b), bytes(guess), std::as_writable_bytes(std::span(x))}, options, std::move(stop));
  return {report.columns.front(), x, report};
}

std::string refusal(Fault fault, const std::function<void()>& action) {
  try {
    action();
  } catch (const Error& error) {
    EXPECT_EQ(error.fault(), fault) << error.what();
    return error.what();
  }
  ADD_FAILURE() << "nothing was refused";
  return {};
}

void OnEachDevice::SetUp() {
  if (GetParam() == "cuda" && !gpu_present()) GTEST_SKIP() << "no GPU is present";
}

std::unique_ptr<Device> OnEachDevice::open(std::optional<std::int64_t> memory_limit) {
  return open_device({GetParam(), memory_limit, std::getenv("WARMSOLVE_STEP_FROM_HOST") != nullptr});
}

Device& OnEachDevice::device() {
  // Never closed, because the CUDA runtime may be gone by the time statics are destroyed.
  static auto& devices = *new std::map<std::string, std::unique_ptr<Device>>;
  auto& device = devices[GetParam()];
  if (!device) device = open();
  return *device;
}

Solution OnEachDevice::solve_and_check(const Triplets& a, const Vector& b, const SolveOptions& options) {
  Solution solution = solve(*upload(a), b, options);
  EXPECT_EQ(solution.reason, StopReason::rtol) << solution.message;
  EXPECT_LE(relative_residual(a, solution.x, b), 1.05 * options.rtol.value_or(1e-8));
  return solution;
}

}  // namespace warmsolve::solvers::test
