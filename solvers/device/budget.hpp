#pragma once

#include <atomic>
#include <cstdint>
#include <string>

#include "solvers/error.hpp"

namespace warmsolve::solvers {

/// The bytes that all users of one kind of memory may hold together. Thread-safe.
class Budget {
 public:
  explicit Budget(std::int64_t limit, const char* kind = "device") : limit_(limit), kind_(kind) {}

  [[nodiscard]] bool try_take(std::int64_t bytes);

  /// Throws Error, and takes nothing, if the bytes do not fit.
  void take(std::int64_t bytes);
  void give_back(std::int64_t bytes) { used_ -= bytes; }

  /// The error for a request of this size that cannot be met.
  [[nodiscard]] Error exhausted(std::int64_t bytes) const;

  [[nodiscard]] std::int64_t limit() const { return limit_; }
  [[nodiscard]] std::int64_t used() const { return used_; }
  [[nodiscard]] std::int64_t free() const { return limit_ - used_; }

 private:
  std::int64_t limit_;
  const char* kind_;
  std::atomic<std::int64_t> used_ = 0;
};

}  // namespace warmsolve::solvers
