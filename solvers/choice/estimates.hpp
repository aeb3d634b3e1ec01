#pragma once

// What each route should cost on a matrix, before anything has been tried. The constants were fitted to the
// `auto` suite of bench/, and need only rank the routes.

#include "solvers/choice/ageing.hpp"
#include "solvers/choice/route.hpp"
#include "solvers/device/speeds.hpp"
#include "solvers/direct/factors.hpp"
#include "solvers/report.hpp"

namespace warmsolve::solvers {

/// What a choice knows of a matrix and its device. Analysis explains the fields.
struct Traits {
  MatrixInfo info;
  bool indefinite;
  std::int64_t empty_rows;
  double dominance;
  double mean_row_sum;
  double mean_span;
  std::int64_t largest_inverted;  ///< Multigrid inverts a matrix of up to this many rows.
  Speeds speeds;
  bool partitioned = false;  ///< Over ranks, which rules out factors, and set-ups beside an attempt.

  [[nodiscard]] bool has_zero_diagonal() const { return info.zero_diagonals > empty_rows; }
  [[nodiscard]] bool has_hubs() const { return info.longest_row > 1024; }
  [[nodiscard]] bool may_be_definite() const { return info.hermitian && !indefinite; }
  /// Whether it nearly annihilates the constants, as a discrete differential operator does.
  [[nodiscard]] bool has_smooth_modes() const { return mean_row_sum <= 0.1; }
  /// Whether other values, of the same kind, leave the estimates as they were.
  [[nodiscard]] bool resembles(const Traits& other) const;
  [[nodiscard]] bool is_complex() const {
    return info.scalar_type == ScalarType::complex128 || info.scalar_type == ScalarType::complex64;
  }
};

inline constexpr double kEstimatedDigits = 8;

struct Estimate {
  double setup_ms = 0;
  double step_ms = 0;      ///< An iteration, or a solve with factors.
  double steps = 1;        ///< That reduce the residual by kEstimatedDigits powers of ten.
  double analysis_ms = 0;  ///< The part of a factorisation's set-up that tells its cost.
  /// The part of the set-up that leaves the device idle enough for another route to iterate meanwhile.
  double idle_ms = 0;
};

Estimate estimate_iterative(const Traits& traits, const Route& route);
Estimate estimate_direct(const Traits& traits, Factoring factoring, const direct::Cost& cost);

/// With the costs of renewing the route's set-up. Factors are analysed again only when they fail.
Ageing ageing_of(const Traits& traits, const Route& route);

/// It errs on the cheap side, since the analysis corrects it.
direct::Cost guess_factor_cost(const Traits& traits);

}  // namespace warmsolve::solvers
