#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "client/control.hpp"
#include "warmsolve/v1/warmsolve.pb.h"

namespace warmsolve {

namespace detail {
struct Connection;
}

struct SolveSettings {
  v1::Options options;            ///< What is absent here comes from the session's defaults.
  std::span<const double> guess;  ///< As long as b. Empty: start from zero.
  v1::Path path = v1::PATH_AUTO;  ///< Auto is shared memory where the daemon offers it, else the stream.
  Control control;
};

/// A handle to a system that is resident in the daemon. Copyable and thread-safe; calls throw Error.
/// Destroying a handle leaves the session there.
class Session {
 public:
  [[nodiscard]] const std::string& id() const { return id_; }
  [[nodiscard]] std::int64_t rows() const { return rows_; }

  /// Solves for each of the columns that lie one after another in `b`. `x` is as long as `b`, and is either
  /// the very same memory as `b` or the guess, or apart from them. Failure to converge is a result, with a
  /// finite x. After an Error, x is unspecified.
  // NOLINTNEXTLINE(modernize-use-nodiscard): a warm-up has no use for its report.
  v1::SolveReport solve(std::span<const double> b, std::span<double> x,
                        const SolveSettings& settings = {}) const;

  /// The matrix times a vector of ones.
  [[nodiscard]] std::vector<double> row_sums(const Control& control = {}) const;

  [[nodiscard]] v1::SessionInfo describe() const;

  /// Solves that the daemon has already received still finish.
  void drop() const;

 private:
  friend class Client;
  Session(std::shared_ptr<detail::Connection> connection, const v1::SessionInfo& info);

  std::shared_ptr<detail::Connection> connection_;
  std::string id_;
  std::int64_t rows_;
};

}  // namespace warmsolve
