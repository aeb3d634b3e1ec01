#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <string>

#include "client/session.hpp"

namespace warmsolve::detail {

/// Throws if the caller has cancelled, or the deadline has passed.
void throw_if_cut_short(const Control& control);

/// Throws an Error if the vectors do not fit the matrix or one another.
void check_vectors(std::int64_t rows, Numbers b, Numbers x, Numbers guess);

/// Some whole columns of a solve.
struct Part {
  v1::SolveRequest request;  ///< Without the vectors.
  std::span<const std::byte> b;
  std::span<const std::byte> guess;
  std::span<std::byte> x;
  bool last = true;
};

/// A solve cut into parts, so that the buffers at both ends are bounded however many columns it has.
class SolvePlan {
 public:
  /// The vectors have been checked, and have the matrix's type.
  SolvePlan(const Session& session, Numbers b, MutableNumbers x, const SolveSettings& settings)
      : session_(session), b_(b), x_(x), settings_(settings) {}

  [[nodiscard]] const Control& control() const { return settings_.control; }

  /// Hands the daemon's residuals to the caller's monitor.
  void notify(const v1::Residuals& residuals) const;

  /// Has a transport solve each part in turn, and joins their reports.
  v1::SolveReport run(const std::function<v1::SolveReport(Part&)>& solve) const;

 private:
  const Session& session_;
  Numbers b_;
  MutableNumbers x_;
  const SolveSettings& settings_;
};

}  // namespace warmsolve::detail
