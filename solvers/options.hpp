#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>

namespace warmsolve::solvers {

inline constexpr int kLongestRestart = 1000;

constexpr double default_rtol(bool single) {
  return single ? 1e-5 : 1e-8;
}

enum class RelativeTo { rhs, initial };

/// What the tolerances apply to: ‖b - Ax‖, or ‖M⁻¹(b - Ax)‖ as in PETSc.
enum class Norm { true_residual, preconditioned };

/// `automatic` takes the vectors given with the system, or else looks for constants on connected parts.
enum class NullspaceChoice { automatic, none, constant };

/// The order in which sor, icc and ilu take the rows.
enum class Ordering { automatic, natural, multicolor };

/// Which of A, Aᵀ and Aᴴ is solved with.
enum class Orientation { plain, transposed, adjoint };

/// Where a column starts if its request has no guess. `history` is the combination of the session's recent
/// solutions that suits b best.
enum class Guess { zero, previous, history };

/// An absent value is chosen from the matrix.
struct AmgOptions {
  std::optional<double> strength_threshold;  ///< In [0, 1).
  std::optional<int> sweeps;                 ///< 1 to 4 before and after each coarse correction.
  bool full_precision = false;
};

struct SorOptions {
  double omega = 1;  ///< In (0, 2).
  int sweeps = 1;
  bool symmetric = true;  ///< Each forward sweep is followed by a backward one.
};

/// Takes, on the solving thread and about every 10 ms, the norms that the stopping rule has seen since the
/// last call. The first of them belongs to `first_iteration`, where 0 is the starting point.
using Monitor =
    std::function<void(std::int64_t column, std::int64_t first_iteration, std::span<const double> norms)>;

/// The caller has checked the ranges of the numbers; the names are checked here.
struct SolveOptions {
  std::string method = "auto";
  std::string preconditioner = "auto";
  /// With neither tolerance, rtol is 1e-8 (1e-5 in single precision), and a solve that reaches the rounding
  /// floor has converged.
  std::optional<double> rtol;
  std::optional<double> atol;
  std::int64_t max_iterations = 10000;
  RelativeTo relative_to = RelativeTo::rhs;
  Norm norm = Norm::true_residual;
  int restart = 30;  ///< Of gmres and fgmres.
  NullspaceChoice nullspace = NullspaceChoice::automatic;
  /// The number of solves that `auto` spreads a set-up over.
  std::int64_t expected_solves = 1000;
  std::optional<int> block_size;  ///< For amg and block-jacobi. Absent: detected.
  Ordering ordering = Ordering::automatic;
  SorOptions sor;
  int chebyshev_degree = 5;  ///< 1 to 16: it takes one product fewer.
  AmgOptions amg;
  Orientation orientation = Orientation::plain;
  Guess guess = Guess::zero;
  bool keep_history = false;
  bool log_events = false;  ///< Fills the report's events, which slows this request. It must come alone.
  /// A dense multiply works in square blocks with this many rows, at least 1. Absent: as suits the device.
  std::optional<std::int64_t> dense_block;
  Monitor monitor;
  /// Called when a set-up lacks memory. It frees some that is not this system's, or returns false.
  std::function<bool()> make_room;
};

}  // namespace warmsolve::solvers
