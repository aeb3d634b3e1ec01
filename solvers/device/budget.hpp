#pragma once

#include <atomic>
#include <cstdint>
#include <string>

#include "solvers/error.hpp"

namespace warmsolve::solvers {

/// The bytes that all systems on one device may hold together. Thread-safe.
class Budget {
 public:
  explicit Budget(std::int64_t limit) : limit_(limit) {}

  /// Throws Error, and takes nothing, if the bytes do not fit.
  void take(std::int64_t bytes);
  void give_back(std::int64_t bytes) { used_ -= bytes; }

  /// The error for a request of this size that cannot be met.
  [[nodiscard]] Error exhausted(std::int64_t bytes) const;

  [[nodiscard]] std::int64_t limit() const { return limit_; }
  [[nodiscard]] std::int64_t used() const { return used_; }

 private:
  std::int64_t limit_;
  std::atomic<std::int64_t> used_ = 0;
};

}  // namespace warmsolve::solvers
