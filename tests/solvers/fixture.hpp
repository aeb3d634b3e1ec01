#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>

#include "solvers/device.hpp"
#include "solvers/error.hpp"
#include "tests/solvers/matrices.hpp"

namespace warmsolve::solvers::test {

using ::testing::AllOf;
using ::testing::HasSubstr;

inline const std::array<std::string, 3> kPreconditioners{"none", "jacobi", "amg"};

template <class T>
Bytes bytes(const std::vector<T>& values) {
  return std::as_bytes(std::span(values));
}

SystemInput input_of(const Triplets& a);
SolveOptions with(const std::string& preconditioner, std::optional<double> rtol = 1e-10);

/// The first column's report, with the whole of x and of the report beside it.
struct Solution : ColumnReport {
  Vector x;
  SolveReport report;
};

Solution solve(System& system, const Vector& b, const SolveOptions& options, const Vector& guess = {},
               std::stop_token stop = {});

/// The message of the Error that `action` throws. Fails the test if it throws none, or another fault.
std::string refusal(Fault fault, const std::function<void()>& action);

/// Its parameter is a device's name. Without a GPU, the tests on cuda skip. With
/// WARMSOLVE_STEP_FROM_HOST set, loops are not recorded, so that tools can check each of their kernels.
class OnEachDevice : public ::testing::TestWithParam<std::string> {
 protected:
  void SetUp() override;

  static std::unique_ptr<Device> open(std::optional<std::int64_t> memory_limit = {});
  static Device& device();
  static std::unique_ptr<System> upload(const Triplets& a) { return device().create_system(input_of(a)); }

  /// Solves, and expects convergence to a residual that the reference arithmetic confirms.
  static Solution solve_and_check(const Triplets& a, const Vector& b, const SolveOptions& options);
};

inline std::string device_name(const ::testing::TestParamInfo<std::string>& test) {
  return test.param;
}

#define WS_TEST_ON_EACH_DEVICE(Suite) \
  INSTANTIATE_TEST_SUITE_P(, Suite, ::testing::Values("cpu", "cuda"), device_name)

}  // namespace warmsolve::solvers::test
