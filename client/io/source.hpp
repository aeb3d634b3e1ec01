#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "client/io/progress.hpp"

struct archive;

namespace warmsolve::io {

/// The unit in which files are read. A fuzzer's inputs are small, and must cross its bounds too.
#ifdef FUZZING_BUILD_MODE_UNSAFE_FOR_PRODUCTION
inline constexpr unsigned kBlockBytes = 32;
#else
inline constexpr unsigned kBlockBytes = 1 << 18;
#endif

enum class Container { none, tar, zip };

/// The decompressed bytes of a file, read once from start to end. A file that is no archive has one member.
class Source {
 public:
  Source(const std::filesystem::path& path, Progress progress);
  Source(const Source&) = delete;
  Source& operator=(const Source&) = delete;
  ~Source();

  /// Moves to the next regular file; false after the last.
  bool next_member();

  /// Known after the first next_member().
  [[nodiscard]] Container container() const;
  [[nodiscard]] const std::string& member() const { return member_; }

  /// For messages: the file, and in an archive the member.
  [[nodiscard]] std::string name() const;

  /// Fills `buffer` unless the member ends first. Returns the bytes read.
  std::size_t read(std::span<char> buffer);

  /// All that is left of the member.
  std::string read_rest();

  /// From here on, the member gives the UTF-8 form of its UTF-16 text.
  void decode_utf16();

  /// Up to `size` bytes that the next read() will give again.
  std::string_view peek(std::size_t size);

 private:
  struct File;

  [[noreturn]] void fail() const;

  std::string path_;
  std::string member_;
  std::string peeked_;
  std::size_t consumed_ = 0;  ///< Of `peeked_`.
  std::int64_t file_size_ = 0;
  Progress progress_;
  std::unique_ptr<File> file_;
  std::unique_ptr<archive, int (*)(archive*)> archive_;
};

}  // namespace warmsolve::io
