#pragma once

#include <cstdint>
#include <optional>

#include "solvers/choice/trial.hpp"

namespace warmsolve::solvers {

/// What a set-up still has from other values than the matrix's.
enum class Age { current, old_structure, old_numbers };

/// In the order of their cost.
enum class Renewal { none, refresh, rebuild };

/// Counts the iterations that a method loses to a preconditioner from older values, and calls for a renewal
/// once they would have paid for it. That costs at most about twice what foresight would. It reads no clock.
class Ageing {
 public:
  /// The costs of the two renewals, in iterations.
  Ageing(double refresh_steps, double rebuild_steps)
      : refresh_steps_(refresh_steps), rebuild_steps_(rebuild_steps) {}

  /// Takes a solve whose residual fell by `digits` powers of ten.
  void record(Age age, std::int64_t steps, double digits);

  /// Takes a solve that failed, or was given up. The next renewal is then due.
  void condemn(Age age);

  void renewed(Renewal how);

  [[nodiscard]] Renewal due(Age age) const;

  /// Whether a solve has shown what the preconditioner does while its numbers are current.
  [[nodiscard]] bool has_baseline() const { return refreshed_rate_ > 0; }

  /// The iterations that these digits should take after the next renewal. Needs a baseline, as does trial().
  [[nodiscard]] double renewed_steps(Age age, double digits) const;

  /// Ends a solve that would be over sooner if it started again after the next renewal.
  [[nodiscard]] Trial trial(Age age, double digits) const;

 private:
  double refresh_steps_;
  double rebuild_steps_;
  // Of the solves with current numbers since the last renewal.
  double steps_ = 0;
  double digits_ = 0;
  // Iterations a digit.
  double rebuilt_rate_ = 0;
  double refreshed_rate_ = 0;
  // Iterations.
  double lost_to_numbers_ = 0;
  double lost_to_structure_ = 0;
};

}  // namespace warmsolve::solvers
