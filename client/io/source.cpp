#include "client/io/source.hpp"

#include <archive.h>
#include <archive_entry.h>
#include <iconv.h>
#include <zlib.h>

#include <cerrno>
#include <system_error>
#include <utility>
#include <vector>

#include "client/io/error.hpp"

namespace warmsolve::io {

/// The file's bytes, with gzip undone by zlib, since libarchive would not verify the checksum. Other data
/// pass through unchanged.
struct Source::File {
  explicit File(const std::filesystem::path& path) : stream(gzopen(path.c_str(), "rbe"), gzclose) {
    if (!stream) throw Error(path.native(), "{}", std::generic_category().message(errno));
    gzbuffer(stream.get(), kBlockBytes / 2);  // zlib fills a block of twice its buffer without a copy.
  }

  static la_ssize_t next_block(archive* reader, void* self, const void** bytes) {
    File& file = *static_cast<File*>(self);
    *bytes = file.block.data();
    const int count = gzread(file.stream.get(), file.block.data(), kBlockBytes);
    int status = Z_OK;
    const std::string_view path_and_cause = gzerror(file.stream.get(), &status);
    if (status == Z_OK) return count;
    const std::size_t colon = path_and_cause.rfind(": ");
    archive_set_error(reader, EIO, "%s", &path_and_cause[colon == std::string_view::npos ? 0 : colon + 2]);
    return ARCHIVE_FATAL;
  }

  /// Reads what is left, since a tar ends before the checksum of its gzip.
  bool ends_well(archive* reader) {
    const void* ignored = nullptr;
    la_ssize_t count = 1;
    while (count > 0) count = next_block(reader, this, &ignored);
    return count == 0;
  }

  std::vector<char> block = std::vector<char>(kBlockBytes);
  std::unique_ptr<gzFile_s, int (*)(gzFile)> stream;
};

Source::Source(const std::filesystem::path& path, Progress progress)
    : path_(path),
      progress_(std::move(progress)),
      file_(std::make_unique<File>(path)),
      archive_(archive_read_new(), archive_read_free) {
  if (is_directory(path)) throw Error(path_, "this is a folder, not a file");
  if (is_regular_file(path)) file_size_ = static_cast<std::int64_t>(file_size(path));

  for (auto* support :
       {archive_read_support_filter_bzip2, archive_read_support_filter_xz, archive_read_support_filter_zstd,
        archive_read_support_format_tar, archive_read_support_format_zip, archive_read_support_format_raw,
        archive_read_support_format_empty}) {
    support(archive_.get());
  }
  if (archive_read_open(archive_.get(), file_.get(), nullptr, File::next_block, nullptr) != ARCHIVE_OK)
    fail();
}

Source::~Source() = default;

bool Source::next_member() {
  peeked_.clear();
  consumed_ = 0;
  archive_entry* entry = nullptr;
  do {
    const int status = archive_read_next_header(archive_.get(), &entry);
    if (status == ARCHIVE_EOF) {
      if (!file_->ends_well(archive_.get())) fail();
      return false;
    }
    if (status != ARCHIVE_OK && status != ARCHIVE_WARN) fail();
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
  std::size_t filled = peeked_.copy(buffer.data(), buffer.size(), consumed_);
  consumed_ += filled;
  while (filled < buffer.size()) {
    const auto count = archive_read_data(archive_.get(), &buffer[filled], buffer.size() - filled);
    if (count < 0) fail();
    if (count == 0) break;
    filled += count;
  }
  if (progress_) progress_(gzoffset(file_->stream.get()), file_size_);
  return filled;
}

std::string Source::read_rest() {
  std::string rest;
  std::vector<char> block(kBlockBytes);
  while (const std::size_t count = read(block)) rest.append(block.data(), count);
  return rest;
}

void Source::decode_utf16() {
  std::string wide = read_rest();
  peeked_.assign(wide.size() / 2 * 3, '\0');
  consumed_ = 0;
  char* from = wide.data();
  char* to = peeked_.data();
  std::size_t left = wide.size();
  std::size_t room = peeked_.size();
  iconv_t decoder = iconv_open("UTF-8", "UTF-16");
  iconv(decoder, &from, &left, &to, &room);
  iconv_close(decoder);
  if (left > 0) throw Error(name(), "this is not valid UTF-16 at byte {}", wide.size() - left);
  peeked_.resize(peeked_.size() - room);
}

std::string_view Source::peek(std::size_t size) {
  if (peeked_.size() - consumed_ < size) {
    std::string start(size, '\0');
    start.resize(read(start));
    peeked_ = std::move(start);
    consumed_ = 0;
  }
  return std::string_view(peeked_).substr(consumed_, size);
}

void Source::fail() const {
  const char* cause = archive_error_string(archive_.get());
  throw Error(name(), "the file is damaged or cut short ({})",
              cause != nullptr ? cause : "it ends too early");
}

}  // namespace warmsolve::io
