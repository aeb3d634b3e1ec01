#pragma once

#include <filesystem>
#include <string_view>

namespace warmsolve::io {

/// A file that appears whole or not at all: it is written under another name, and renamed by commit().
/// A symbolic link is followed, and a file that is replaced keeps its permissions.
class OutputFile {
 public:
  explicit OutputFile(std::filesystem::path path);
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;
  ~OutputFile();

  void write(std::string_view bytes);
  void commit();

  [[nodiscard]] int descriptor() const { return descriptor_; }
  [[nodiscard]] const std::filesystem::path& path() const { return path_; }

 private:
  /// Throws, with errno as the cause, unless `succeeded`.
  void check(bool succeeded) const;

  std::filesystem::path path_;
  std::filesystem::path target_;
  std::filesystem::path temporary_;
  int descriptor_ = -1;
};

}  // namespace warmsolve::io
