#pragma once

#include <gmock/gmock.h>

#include <chrono>
#include <cstdint>
#include <future>
#include <optional>
#include <span>
#include <string>
#include <tuple>
#include <vector>

#include "client/client.hpp"
#include "tests/support/daemon.hpp"
#include "tests/support/sanitized.hpp"

// What the tests of the client and of the daemon share.
namespace warmsolve::testing {

/// How soon a solve must stop when it is told to.
inline constexpr double kPromptMs = kSanitized ? 10'000 : 100;

struct Csr {
  std::vector<std::int32_t> offsets{0};
  std::vector<std::int32_t> columns;
  std::vector<double> values;

  [[nodiscard]] std::int64_t rows() const { return std::ssize(offsets) - 1; }
  [[nodiscard]] SystemView view() const {
    return view_matrix(v1::LAYOUT_CSR, rows(), rows(), offsets, columns, values);
  }
};

/// 2 on the diagonal, and `beside` next to it unless that is 0.
Csr tridiagonal(int rows, double beside = -1);

/// The 5-point Laplacian on a square grid.
Csr laplacian(int side);

/// `scale` times tridiagonal(rows) times ones.
std::vector<double> ends(int rows, double scale = 1);

v1::Options options(const std::vector<std::pair<std::string, std::string>>& given);

/// Matches a function that throws an Error with this code and with this in its text.
inline auto fails_with(ErrorCode code, const std::string& text = "") {
  using namespace ::testing;
  return Throws<Error>(AllOf(Property(&Error::code, code), Property(&Error::what, HasSubstr(text))));
}

/// Different numbers throughout, so that one in the wrong place shows.
std::vector<double> distinct_numbers(std::size_t count, double scale = 1);

/// How many of `numbers` are not distinct_numbers().
std::size_t count_misplaced(std::span<const double> numbers);

inline auto all_near(double value) {
  return ::testing::Each(::testing::DoubleNear(value, 1e-7));
}

void expect_still_solves(const Client& client, v1::Path path = v1::PATH_AUTO);

/// A session on which plain CG, with endless_options() and endless_rhs(), runs for as many iterations as
/// it has rows, which are hundreds of thousands.
Session upload_endless(const Client& client);
v1::Options endless_options();
std::vector<double> endless_rhs(const Session& session);

/// Waits until the session has this many requests, and the newest has had time to begin or join the queue.
void await_requests(const Session& session, int count);

/// An endless solve on a thread of its own. Once constructed it is running, or waiting behind others.
class EndlessSolve {
 public:
  explicit EndlessSolve(const Session& session, v1::Path path = v1::PATH_AUTO);
  EndlessSolve(const EndlessSolve&) = delete;
  EndlessSolve& operator=(const EndlessSolve&) = delete;
  ~EndlessSolve() { cancel(); }

  void cancel() { stop_.request_stop(); }
  [[nodiscard]] bool running() const {
    return result_.wait_for(std::chrono::seconds(0)) != std::future_status::ready;
  }
  /// Waits for the solve, and throws what it threw.
  void join() const { result_.get(); }

 private:
  std::stop_source stop_;
  std::shared_future<void> result_;
};

/// A daemon on some device, and a client of it.
class Served {
 protected:
  /// The device `staged` is the CPU, with its vectors moved as on a GPU.
  void serve(const std::string& device, std::vector<std::string> flags = {}) {
    if (device == "staged") flags.emplace_back("--always-stage");
    daemon_ = std::make_unique<Daemon>(device == "staged" ? "cpu" : device, flags);
    client_ = std::make_unique<Client>(ConnectSettings{.address = daemon_->address()});
  }
  Daemon& daemon() { return *daemon_; }
  const Client& client() { return *client_; }

 private:
  std::unique_ptr<Daemon> daemon_;
  std::unique_ptr<Client> client_;
};

/// The parameter is the device. The test starts the daemon.
class ServiceTest : public DeviceTest, protected Served {
 protected:
  void start(const std::vector<std::string>& flags = {}) { serve(GetParam(), flags); }
};

/// The parameters are the device and the path of the vectors.
class PathTest : public ::testing::TestWithParam<std::tuple<std::string, v1::Path>>, protected Served {
 protected:
  void SetUp() override {
    if (device() == "cuda" && !gpu_present()) GTEST_SKIP() << "no GPU";
    start({"--host-memory-limit", "256MiB"});
  }
  void start(const std::vector<std::string>& flags) { serve(std::get<0>(GetParam()), flags); }
  static std::string device() { return std::get<0>(GetParam()) == "cuda" ? "cuda" : "cpu"; }
  static bool staged() { return std::get<0>(GetParam()) != "cpu"; }
  static v1::Path path() { return std::get<1>(GetParam()); }
  static SolveSettings with(const std::vector<std::pair<std::string, std::string>>& given = {}) {
    return {.options = options(given), .path = path()};
  }
};

inline auto each_device_and_staged() {
  return ::testing::Values(std::string("cpu"), std::string("staged"), std::string("cuda"));
}

inline auto each_device_and_path() {
  return ::testing::Combine(each_device_and_staged(),
                            ::testing::Values(v1::PATH_SHARED_MEMORY, v1::PATH_STREAM));
}
inline std::string device_and_path_name(const ::testing::TestParamInfo<PathTest::ParamType>& info) {
  return std::get<0>(info.param) +
         (std::get<1>(info.param) == v1::PATH_STREAM ? "_stream" : "_shared_memory");
}

}  // namespace warmsolve::testing
