#pragma once

#include <gmock/gmock.h>

#include <string>
#include <utility>
#include <vector>

#include "client/io/read.hpp"
#include "tests/io/files.hpp"
#include "tests/io/packed.hpp"

namespace warmsolve::io {

using Rows = std::vector<std::vector<double>>;

inline Rows rows_of(Array array) {
  const DenseBlock block = to_dense(std::move(array), "array");
  Rows rows(block.rows);
  for (std::size_t k = 0; k < block.values.size(); ++k) rows[k % rows.size()].push_back(block.values[k]);
  return rows;
}

inline Rows imaginary_rows_of(Array array) {
  DenseBlock block = to_dense(std::move(array), "array");
  block.values = block.imaginary;
  return rows_of(block);
}

/// ASCII text as Windows saves "Unicode".
inline std::string utf16(std::string_view text) {
  std::string wide = "\xFF\xFE";
  for (const char c : text) wide += {c, '\0'};
  return wide;
}

/// A file of tests/io/samples.
inline std::string sample(std::string_view name) {
  return testing::contents_of(std::filesystem::path(WARMSOLVE_SAMPLES) / name);
}

/// The text of the Error that `action` throws.
template <class Action>
std::string refusal_of(Action action) {
  try {
    action();
  } catch (const Error& error) {
    return error.what();
  }
  return "(no error)";
}

/// Each call writes its bytes to a file named `input`, and reads that.
class Reading : public ::testing::Test {
 protected:
  std::string saved(std::string_view bytes) { return folder_.write("input", bytes); }
  SystemFile system(std::string_view bytes) { return read_system(saved(bytes)); }
  Rows matrix(std::string_view bytes) { return rows_of(system(bytes).matrix); }
  Rows block(std::string_view bytes) { return rows_of(read_block(saved(bytes))); }
  Rows imaginary(std::string_view bytes) { return imaginary_rows_of(system(bytes).matrix); }
  std::string refusal(std::string_view bytes) {
    return refusal_of([&] { system(bytes); });
  }

 private:
  testing::ScratchFolder folder_;
};

}  // namespace warmsolve::io
