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
  /// Throws an Error if the vectors do not fit the matrix or one another.
  SolvePlan(const Session& session, std::span<const double> b, std::span<double> x,
            const SolveSettings& settings);

  [[nodiscard]] const Control& control() const { return settings_.control; }

  /// Has a transport solve each part in turn, and joins their reports.
  v1::SolveReport run(const std::function<v1::SolveReport(Part&)>& solve) const;

 private:
  const Session& session_;
  std::span<const double> b_;
  std::span<double> x_;
  const SolveSettings& settings_;
};

}  // namespace warmsolve::detail
