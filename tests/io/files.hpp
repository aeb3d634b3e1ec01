#pragma once

#include <gtest/gtest.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <sstream>
#include <string>
#include <string_view>

#include "tests/support/process.hpp"

namespace warmsolve::testing {

class ScratchFolder : public TemporaryDirectory {
 public:
  std::string operator/(std::string_view name) const { return path() / name; }

  /// Returns the file's path.
  std::string write(std::string_view name, std::string_view contents) const {
    std::ofstream(*this / name, std::ios::binary) << contents;
    return *this / name;
  }
};

inline std::string contents_of(const std::filesystem::path& path) {
  std::ostringstream contents;
  contents << std::ifstream(path, std::ios::binary).rdbuf();
  return contents.str();
}

/// Matrices from public collections, which are no part of the project.
inline std::filesystem::path outside_data() {
  const char* named = std::getenv("WARMSOLVE_TEST_DATA");
  return named != nullptr ? named : WARMSOLVE_DEFAULT_TEST_DATA;
}

}  // namespace warmsolve::testing

#define SKIP_WITHOUT_OUTSIDE_DATA(folder)                                                     \
  if (const auto data = ::warmsolve::testing::outside_data() / (folder); !is_directory(data)) \
  GTEST_SKIP() << data << " is absent; WARMSOLVE_TEST_DATA names the folder that holds it"
