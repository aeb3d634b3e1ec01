#pragma once

#include <cstddef>
#include <functional>
#include <span>
#include <string>

#include "server/core.hpp"
#include "server/residual_feed.hpp"
#include "warmsolve/v1/warmsolve.pb.h"

namespace warmsolve::server {

/// The vectors of one request, wherever its transport keeps them.
struct Vectors {
  solvers::Bytes b;
  solvers::Bytes guess;
  std::span<std::byte> x;
};

/// One client's work on one session, over any transport. It runs on the calling thread, and keeps its session
/// alive from the first part to the last. Its members throw; current_error() gives the answer for the client.
class Job {
 public:
  /// `abandoned` says whether the client has cancelled or left. It is called from another thread.
  Job(Core& core, const std::string& session, v1::Path path, std::function<bool()> abandoned);

  [[nodiscard]] std::size_t column_bytes() const {
    return session_->rows * solvers::scalar_bytes(session_->scalar_type);
  }

  /// The size of a number's real part.
  [[nodiscard]] std::size_t alignment() const;

  /// The size of each of a request's vectors.
  [[nodiscard]] std::size_t block_bytes(const v1::SolveRequest& request) const;

  /// If the request asks for residuals, `sink` gets them on another thread, and only until this returns.
  void solve(const v1::SolveRequest& request, const Vectors& vectors, v1::SolveReport& report,
             const ResidualSink& sink = {});
  void row_sums(std::span<std::byte> sums);

 private:
  void solve_in_turn(const solvers::Block& block, const solvers::SolveOptions& options,
                     v1::SolveReport& report);
  solvers::SolveReport run(const solvers::Block& block, const solvers::SolveOptions& options);
  [[noreturn]] void throw_stopped() const;

  Core& core_;
  v1::Path path_;
  Lifecycle::Request request_;
  SessionPointer session_;
  Usage::Use use_;
  Watchdog::Watch watch_;
};

}  // namespace warmsolve::server
