#include "client/io/source.hpp"

#include <archive.h>
#include <archive_entry.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>
#include <utility>

#include "client/io/error.hpp"

namespace warmsolve::io {

Source::Source(const std::filesystem::path& path, Progress progress)
    : path_(path), progress_(std::move(progress)), archive_(archive_read_new(), archive_read_free) {
  if (access(path.c_str(), R_OK) != 0) throw Error(path_, "{}", std::generic_category().message(errno));
  if (is_directory(path)) throw Error(path_, "this is a folder, not a file");
  if (is_regular_file(path)) file_size_ = static_cast<std::int64_t>(file_size(path));

  for (auto* support :
       {archive_read_support_filter_gzip, archive_read_support_filter_bzip2, archive_read_support_filter_xz,
        archive_read_support_filter_zstd, archive_read_support_format_tar, archive_read_support_format_zip,
        archive_read_support_format_raw, archive_read_support_format_empty}) {
    support(archive_.get());
  }
  constexpr std::size_t kBlockBytes = 1 << 18;
  if (archive_read_open_filename(archive_.get(), path.c_str(), kBlockBytes) != ARCHIVE_OK) fail();
}

bool Source::next_member() {
  peeked_.clear();
  archive_entry* entry = nullptr;
  do {
    const int status = archive_read_next_header(archive_.get(), &entry);
    if (status == ARCHIVE_EOF) return false;
    if (status < ARCHIVE_WARN) fail();
  } while (archive_entry_filetype(entry) != AE_IFREG);
  const char* member = archive_entry_pathname(entry);
  member_ = member != nullptr && container() != Container::none ? member : "";
  return true;
}

Container Source::container() const {
  switch (archive_format(archive_.get()) & ARCHIVE_FORMAT_BASE_MASK) {
    case ARCHIVE_FORMAT_TAR:
      return Container::tar;
    case ARCHIVE_FORMAT_ZIP:
      return Container::zip;
    default:
      return Container::none;
  }
}

std::string Source::name() const {
  return member_.empty() ? path_ : fmt::format("{}({})", path_, member_);
}

std::size_t Source::read(std::span<char> buffer) {
  std::size_t filled = peeked_.copy(buffer.data(), buffer.size());
  peeked_.erase(0, filled);
  while (filled < buffer.size()) {
    const auto count = archive_read_data(archive_.get(), &buffer[filled], buffer.size() - filled);
    if (count < 0) fail();
    if (count == 0) break;
    filled += count;
  }
  if (progress_) progress_(archive_filter_bytes(archive_.get(), -1), file_size_);
  return filled;
}

std::string_view Source::peek(std::size_t size) {
  std::string start(std::max(size, peeked_.size()), '\0');
  start.resize(read(start));
  peeked_ = std::move(start);
  return std::string_view(peeked_).substr(0, size);
}

void Source::fail() const {
  const char* cause = archive_error_string(archive_.get());
  throw Error(name(), "the file is damaged or cut short ({})",
              cause != nullptr ? cause : "it ends too early");
}

}  // namespace warmsolve::io
