#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <optional>
#include <stop_token>

namespace warmsolve {

/// How a caller watches a long call and cuts it short.
struct Control {
  std::stop_token stop;                                           ///< Ends it with ErrorCode::cancelled.
  std::optional<std::chrono::steady_clock::time_point> deadline;  ///< ErrorCode::deadline_exceeded.
  /// Called on the calling thread with the bytes sent of an upload or an update, or the columns done of a
  /// solve.
  std::function<void(std::int64_t done, std::int64_t total)> progress;
};

}  // namespace warmsolve
