#include "solvers/choice/ageing.hpp"

#include <algorithm>
#include <cmath>

namespace warmsolve::solvers {

void Ageing::record(Age age, std::int64_t steps, double digits) {
  if (steps == 0) return;
  const auto taken = static_cast<double>(steps);
  digits = std::max(digits, 0.1);
  if (age != Age::old_numbers) {
    steps_ += taken;
    digits_ += digits;
    refreshed_rate_ = steps_ / digits_;
    if (age == Age::current || rebuilt_rate_ == 0) rebuilt_rate_ = refreshed_rate_;
  } else if (has_baseline()) {
    // Gains count against losses, so that right-hand sides that merely differ call for nothing.
    lost_to_numbers_ = std::max(0.0, lost_to_numbers_ + taken - refreshed_rate_ * digits);
  }
  lost_to_structure_ = std::max(0.0, lost_to_structure_ + (refreshed_rate_ - rebuilt_rate_) * digits);
}

void Ageing::condemn(Age age) {
  (age == Age::old_numbers ? lost_to_numbers_ : lost_to_structure_) = HUGE_VAL;
}

void Ageing::renewed(Renewal how) {
  if (how == Renewal::none) return;
  steps_ = digits_ = lost_to_numbers_ = 0;
  if (how == Renewal::refresh) return;
  lost_to_structure_ = 0;
  refreshed_rate_ = rebuilt_rate_;
}

Renewal Ageing::due(Age age) const {
  if (age == Age::current) return Renewal::none;
  if (lost_to_structure_ >= std::max(rebuild_steps_, 1.0)) return Renewal::rebuild;
  // A refresh that costs less than an iteration is not worth waiting for.
  return age == Age::old_numbers && lost_to_numbers_ + 1 > refresh_steps_ ? Renewal::refresh : Renewal::none;
}

double Ageing::renewed_steps(Age age, double digits) const {
  return digits * (age == Age::old_numbers ? refreshed_rate_ : rebuilt_rate_);
}

Trial Ageing::trial(Age age, double digits) const {
  const double steps = renewed_steps(age, digits);
  return {1, 1, steps + (age == Age::old_numbers ? refresh_steps_ : rebuild_steps_), 3 * steps + 4};
}

}  // namespace warmsolve::solvers
