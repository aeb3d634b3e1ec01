#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "client/control.hpp"
#include "client/numbers.hpp"
#include "warmsolve/v1/warmsolve.pb.h"

namespace warmsolve {

namespace detail {
struct Connection;
}

/// The norms that the stopping rule saw in consecutive iterations of one column.
struct Residuals {
  /// A real matrix solves a complex column as two real ones.
  enum class Part { whole, real, imaginary };

  std::int64_t column = 0;  ///< From 0.
  Part part = Part::whole;
  std::int64_t first_iteration = 0;  ///< 0 is the starting point.
  std::span<const double> norms;     ///< Valid during the call.
};

struct SolveSettings {
  v1::Options options;            ///< What is absent here comes from the session's defaults.
  Numbers guess;                  ///< As long as b. Empty: start from zero.
  v1::Path path = v1::PATH_AUTO;  ///< Auto is shared memory where the daemon offers it, else the stream.
  Control control;
  /// Called on the calling thread about every 10 ms of the solve, which does not wait for it: a monitor that
  /// falls far behind misses iterations. What it throws cancels the solve.
  std::function<void(const Residuals&)> monitor;
};

/// A handle to a system that is resident in the daemon. Copyable and thread-safe; calls throw Error.
/// Destroying a handle leaves the session there.
class Session {
 public:
  [[nodiscard]] const std::string& id() const { return id_; }
  [[nodiscard]] std::int64_t rows() const { return rows_; }
  [[nodiscard]] v1::ScalarType scalar_type() const { return scalar_type_; }

  /// Solves for each of the columns that lie one after another in `b`. `x` is as long as `b`, and is either
  /// the very same memory as `b` or the guess, or apart from them. Failure to converge is a result, with a
  /// finite x. After an Error, x is unspecified.
  ///
  /// Vectors of another type than the matrix's are converted, and the report describes the solve in the
  /// matrix's precision. `x` must be complex if the matrix, `b` or the guess is.
  // NOLINTNEXTLINE(modernize-use-nodiscard): a warm-up has no use for its report.
  v1::SolveReport solve(Numbers b, MutableNumbers x, const SolveSettings& settings = {}) const;

  /// The matrix times a vector of ones.
  void row_sums(MutableNumbers sums, const Control& control = {}) const;

  template <Scalar T = double>
  [[nodiscard]] std::vector<T> row_sums(const Control& control = {}) const {
    std::vector<T> sums(rows_);
    row_sums(MutableNumbers(sums), control);
    return sums;
  }

  [[nodiscard]] v1::SessionInfo describe() const;

  /// Solves that the daemon has already received still finish.
  void drop() const;

 private:
  friend class Client;
  Session(std::shared_ptr<detail::Connection> connection, const v1::SessionInfo& info);

  [[nodiscard]] v1::SolveReport send(Numbers b, MutableNumbers x, const SolveSettings& settings) const;
  [[nodiscard]] v1::SolveReport convert_and_send(Numbers b, MutableNumbers x,
                                                 const SolveSettings& settings) const;

  std::shared_ptr<detail::Connection> connection_;
  std::string id_;
  std::int64_t rows_;
  v1::ScalarType scalar_type_;
  v1::Options defaults_;
};

}  // namespace warmsolve
