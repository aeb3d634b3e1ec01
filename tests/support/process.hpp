#pragma once

#include <sys/types.h>

#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <vector>

namespace warmsolve::testing {

/// A program that lies beside the running test.
std::string program(const std::string& name);

/// Waits for a condition, for a minute at most (four under a sanitizer), and says whether it came true.
bool eventually(const std::function<bool()>& condition);

/// Only this user can reach it. Removed with its contents.
class TemporaryDirectory {
 public:
  TemporaryDirectory();
  TemporaryDirectory(const TemporaryDirectory&) = delete;
  TemporaryDirectory& operator=(const TemporaryDirectory&) = delete;
  ~TemporaryDirectory();

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }

 private:
  std::filesystem::path path_;
};

/// A child process whose output is captured. It does not outlive this object, nor the thread that made it.
class Process {
 public:
  /// `environment` holds NAME=VALUE to set a variable, or NAME to unset it.
  explicit Process(std::vector<std::string> command, const std::vector<std::string>& environment = {});
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;
  ~Process();

  [[nodiscard]] pid_t pid() const { return pid_; }
  bool running();
  /// With SIGSTOP it returns once every thread has stopped.
  void signal(int number);
  /// The exit status, or 128 plus the signal that ended it.
  int wait();

  [[nodiscard]] std::string output() const;
  [[nodiscard]] std::string errors() const;

 private:
  void reap(int flags);

  TemporaryDirectory directory_;
  pid_t pid_ = -1;
  std::optional<int> status_;
};

}  // namespace warmsolve::testing
