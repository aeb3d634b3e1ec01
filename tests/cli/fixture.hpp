#pragma once

#include <gmock/gmock.h>

#include <nlohmann/json.hpp>
#include <optional>
#include <string>
#include <vector>

#include "client/io/read.hpp"
#include "client/io/write.hpp"
#include "tests/io/files.hpp"
#include "tests/support/daemon.hpp"

namespace warmsolve::testing {

using Json = nlohmann::json;
using Words = std::vector<std::string>;

struct Finished {
  int status;
  std::string output;
  std::string errors;
};

/// Runs the real program with a scratch folder for its files, and for any private daemon.
class CommandLine {
 public:
  /// Sets $WARMSOLVE_SERVER.
  void use_server(const std::string& address) { environment_[0] = "WARMSOLVE_SERVER=" + address; }

  [[nodiscard]] Process start(Words words, const Words& wrapper = {}) const {
    words.insert(words.begin(), program("warmsolve"));
    words.insert(words.begin(), wrapper.begin(), wrapper.end());
    return Process(words, environment_);
  }

  [[nodiscard]] Finished run(const Words& words) const {
    Process process = start(words);
    const int status = process.wait();
    return {status, process.output(), process.errors()};
  }

  /// What a command prints under --json.
  // NOLINTNEXTLINE(modernize-use-nodiscard): the exit status is checked here.
  Json json(Words words, int expected_status = 0) const {
    words.emplace_back("--json");
    const Finished finished = run(words);
    EXPECT_EQ(finished.status, expected_status) << finished.errors;
    return Json::parse(finished.output);
  }

  void expect_refusal(const Words& words, const std::string& cause, int expected_status = 2) const {
    const Finished finished = run(words);
    EXPECT_EQ(finished.status, expected_status) << cause;
    EXPECT_THAT(finished.errors, ::testing::HasSubstr(cause));
    EXPECT_EQ(finished.output, "");
  }

  [[nodiscard]] std::string path(std::string_view name) const { return folder_ / name; }
  std::string write(std::string_view name, std::string_view text) const { return folder_.write(name, text); }

  // These four write a file and return its path.
  std::string market(std::string_view name, const std::string& rest) const {
    return write(name, "%%MatrixMarket matrix " + rest);
  }

  [[nodiscard]] std::string vectors(std::string_view name, const std::vector<double>& values,
                                    int columns = 1) const {
    io::write_block(path(name), values, columns);
    return path(name);
  }

  /// The tridiagonal matrix (-1, 2, -1).
  [[nodiscard]] std::string chain(int rows, std::string_view name = "chain.mtx") const {
    io::SparseMatrix matrix{.rows = rows, .columns = rows};
    for (int row = 0; row < rows; ++row) {
      matrix.add(row, row, 2);
      if (row > 0) matrix.add(row, row - 1, -1);
      if (row + 1 < rows) matrix.add(row, row + 1, -1);
    }
    io::write_matrix(path(name), matrix);
    return path(name);
  }

  [[nodiscard]] std::string generated(const std::string& kind, int n) const {
    json({"generate", kind, std::to_string(n), "-o", path(kind + ".npz")});
    return path(kind + ".npz");
  }

 private:
  ScratchFolder folder_;
  Words environment_{"WARMSOLVE_SERVER", "XDG_RUNTIME_DIR=" + folder_.path().native()};
};

/// The command line, talking to a daemon on the test's device.
class ServedCommandLine : public DeviceTest, public CommandLine {
 protected:
  void SetUp() override {
    DeviceTest::SetUp();
    if (!IsSkipped()) use_server(daemon_.emplace(GetParam()).address());
  }

  [[nodiscard]] std::string server() const { return daemon_->address(); }

 private:
  std::optional<Daemon> daemon_;
};

}  // namespace warmsolve::testing
