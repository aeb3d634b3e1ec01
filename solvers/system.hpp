#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <stop_token>

#include "solvers/input.hpp"
#include "solvers/options.hpp"
#include "solvers/report.hpp"

namespace warmsolve::solvers {

/// Columns in host memory, one after another, in the system's scalar type. `x` may be `b` or `guess`.
struct Block {
  std::int64_t columns = 1;
  Bytes b;
  Bytes guess;  ///< Empty: start from zero.
  std::span<std::byte> x;
  std::int64_t first_column = 0;  ///< Where a request comes in parts: this part's place, for messages.
};

/// A matrix that is resident on one device, with its preconditioners, work vectors and recorded loops.
/// One thread at a time may call prepare(), solve() or row_sums(); they throw Error and leave the system
/// usable.
class System {
 public:
  virtual ~System() = default;

  /// May be called beside a running solve, and does not wait for it.
  [[nodiscard]] virtual SystemInfo info() const = 0;

  /// Does now the set-up that a solve with these options would do.
  virtual void prepare(const SolveOptions& options) = 0;

  /// Failure to converge is a result, with a finite x. A stop request ends the solve within some
  /// milliseconds; the report then ends with the column that was cancelled, whose x is not written.
  virtual SolveReport solve(const Block& block, const SolveOptions& options, std::stop_token stop) = 0;

  /// Writes A times ones: the right-hand side for a caller who has none and does not hold the matrix. The
  /// daemon offers it so that `warmsolve solve @NAME` needs no file.
  virtual void row_sums(std::span<std::byte> sums) = 0;
};

}  // namespace warmsolve::solvers
