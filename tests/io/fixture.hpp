#pragma once

#include <archive.h>
#include <archive_entry.h>
#include <gmock/gmock.h>

#include <string>
#include <utility>
#include <vector>

#include "client/io/read.hpp"
#include "tests/io/files.hpp"

namespace warmsolve::io {

using Rows = std::vector<std::vector<double>>;
using Members = std::vector<std::pair<std::string, std::string>>;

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

/// The bytes of an archive; `format` and `filter` are libarchive's codes.
inline std::string packed(int format, int filter, const Members& members) {
  std::string bytes(4 << 20, '\0');
  std::size_t used = 0;
  archive* writer = archive_write_new();
  EXPECT_EQ(archive_write_set_format(writer, format), ARCHIVE_OK);
  EXPECT_EQ(archive_write_add_filter(writer, filter), ARCHIVE_OK);
  archive_write_set_bytes_in_last_block(writer, 1);
  archive_write_open_memory(writer, bytes.data(), bytes.size(), &used);
  for (const auto& [name, contents] : members) {
    archive_entry* entry = archive_entry_new();
    archive_entry_set_pathname(entry, name.c_str());
    archive_entry_set_mode(entry, AE_IFREG | 0644);
    archive_entry_set_size(entry, std::ssize(contents));
    EXPECT_EQ(archive_write_header(writer, entry), ARCHIVE_OK);
    archive_write_data(writer, contents.data(), contents.size());
    archive_entry_free(entry);
  }
  EXPECT_EQ(archive_write_free(writer), ARCHIVE_OK);
  bytes.resize(used);
  return bytes;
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
  SystemFile system(std::string_view bytes) { return read_system(folder_.write("input", bytes)); }
  Rows matrix(std::string_view bytes) { return rows_of(system(bytes).matrix); }
  Rows block(std::string_view bytes) { return rows_of(read_block(folder_.write("input", bytes))); }
  Rows imaginary(std::string_view bytes) { return imaginary_rows_of(system(bytes).matrix); }
  std::string refusal(std::string_view bytes) {
    return refusal_of([&] { system(bytes); });
  }

 private:
  testing::ScratchFolder folder_;
};

}  // namespace warmsolve::io
