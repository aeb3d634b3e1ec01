#include <gtest/gtest.h>

#include <cstdlib>
#include <iostream>

#include "solvers/direct/factors.hpp"
#include "solvers/error.hpp"

namespace warmsolve::solvers::direct {
namespace {

[[noreturn]] void exit_with_refusal(const char* setting) {
  setenv("WARMSOLVE_CUDSS", setting, 1);
  try {
    analyse_with_cudss({}, nullptr, {});
  } catch (const Error& error) {
    std::cerr << error.what();
    std::_Exit(!cudss_absence().empty() && cudss_absence() == error.what() ? 0 : 1);
  }
  std::_Exit(1);
}

/// In a new process, since a process loads the library once.
void expect_absent(const char* setting, const char* reason) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_EXIT(exit_with_refusal(setting), testing::ExitedWithCode(0), reason);
}

TEST(CudssLoading, CanBeSwitchedOff) {
  expect_absent("off", "switched off");
}
TEST(CudssLoading, NamesAMissingFile) {
  expect_absent("/absent/libcudss.so", "not be loaded: /absent/libcudss.so");
}
TEST(CudssLoading, RefusesAnotherLibrary) {
  expect_absent("libm.so.6", "has no cudssGetProperty");
}
TEST(CudssLoading, RefusesAnotherRelease) {
  expect_absent(OLD_CUDSS, "cuDSS 0.8 was found, but this build needs 1.0");
}

}  // namespace
}  // namespace warmsolve::solvers::direct
