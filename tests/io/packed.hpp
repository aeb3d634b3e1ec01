#pragma once

#include <archive.h>
#include <archive_entry.h>

#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

namespace warmsolve::io {

using Members = std::vector<std::pair<std::string, std::string>>;

/// The bytes of an archive; `format` and `filter` are libarchive's codes.
inline std::string packed(int format, int filter, const Members& members) {
  std::string bytes;
  const auto append = [](archive* /*writer*/, void* to, const void* from, std::size_t size) -> la_ssize_t {
    static_cast<std::string*>(to)->append(static_cast<const char*>(from), size);
    return static_cast<la_ssize_t>(size);
  };
  const auto check = [](int status) {
    if (status < ARCHIVE_WARN) throw std::runtime_error("libarchive cannot write this archive");
  };
  archive* writer = archive_write_new();
  check(archive_write_set_format(writer, format));
  check(archive_write_add_filter(writer, filter));
  archive_write_set_bytes_in_last_block(writer, 1);
  check(archive_write_open(writer, &bytes, nullptr, append, nullptr));
  for (const auto& [name, contents] : members) {
    archive_entry* entry = archive_entry_new();
    archive_entry_set_pathname(entry, name.c_str());
    archive_entry_set_mode(entry, AE_IFREG | 0644);
    archive_entry_set_size(entry, std::ssize(contents));
    check(archive_write_header(writer, entry));
    archive_write_data(writer, contents.data(), contents.size());
    archive_entry_free(entry);
  }
  check(archive_write_free(writer));
  return bytes;
}

}  // namespace warmsolve::io
