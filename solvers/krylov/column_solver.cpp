#include "solvers/krylov/column_solver.hpp"

#include <cmath>
#include <iomanip>
#include <limits>

#include "solvers/matrix/product.hpp"
#include "solvers/stopwatch.hpp"
#include "solvers/text.hpp"

namespace warmsolve::solvers::WS_DEVICE {
namespace {

constexpr double kEpsilon = std::numeric_limits<Scalar>::epsilon();
constexpr double kDefaultRtol = 1e-8;
/// A round starts with about ε of its residual in the null space, and must stay well above that.
constexpr double kDeepestSingularRound = 1e-11;
/// One run of the loop takes about this long, which bounds the wait for a cancellation.
constexpr double kBurstMs = 10;

/// What comes back from the device after a run of the loop.
struct Snapshot {
  Squares residual;
  Progress progress;
};

struct Residual {
  double norm = 0;
  double reducible = 0;  ///< The norm of the part that iterating can remove.
  double lost = 0;       ///< The norm of the part in the null space.
};

/// Public throughout, because nvcc allows kernels in public functions only.
struct ColumnSolver : ColumnTask {
  Index n = matrix.rows();
  bool x_is_zero = true;  ///< While it is, x is not read and b stands for the residual.
  double b_norm = 0;
  double relative_target = 0;
  double target = 0;
  double reducible_target = 0;
  Residual best{};  ///< That of x.
  ColumnReport report{};

  double checked_norm(const Scalar* vector, const char* name) {
    const double size = norm(queue, vector, n);
    if (std::isfinite(size)) return size;
    const auto row = find_first(queue, n, [=] WS_KERNEL(Index i) { return !std::isfinite(vector[i]); });
    if (!row) throw Error(Fault::invalid_input, text("the norm of ", name, " overflows in column ", column));
    throw Error(Fault::invalid_input, text(name, " holds ", read(queue, vector + *row), " in row ", *row,
                                           ", column ", column, " (counting from 0)"));
  }

  /// Queues residual = b - Ax, and leaves its squares in the mailbox.
  void queue_residual(const Scalar* x) {
    multiply<Squares>(
        queue, matrix.packed, x, vectors.b.data(),
        [r = vectors.residual.data()] WS_KERNEL(Index i, Scalar product, Scalar b) {
          const Scalar difference = b - product;
          r[i] = difference;
          return square(difference);
        },
        [mailbox = queue.mailbox<Snapshot>()] WS_KERNEL(const Squares& squares) {
          mailbox->residual = squares;
        });
  }

  /// Leaves only the reducible part in `residual`, whose norm is given.
  Residual split_residual(double residual_norm) {
    const Analysis& analysis = matrix.analysis;
    if (analysis.heavy_rows == 0 && nullspace == nullptr) return {residual_norm, residual_norm};
    Scalar* r = vectors.residual.data();
    const double lost = remove_null_part(r);
    const auto squares =
        total<Squares>(queue, n,
                       [=, fixed = analysis.fixed.data(), heavy = analysis.heavy.data(),
                        b = vectors.b.data()] WS_KERNEL(Index i) {
                         if (fixed[i] || (heavy[i] && std::abs(r[i]) <= 8 * kEpsilon * std::abs(b[i])))
                           r[i] = 0;
                         return square(r[i]);
                       });
    return {residual_norm, root(squares), lost};
  }

  double remove_null_part(Scalar* vector) {
    if (nullspace == nullptr) return 0;
    nullspace->remove_from(vector);
    return nullspace->removed_norm();
  }

  Residual measure(Scalar* x) {
    if (nullspace != nullptr) nullspace->remove_from(x);
    queue_residual(x);
    return split_residual(root(queue.collect<Snapshot>().residual));
  }

  void write_zero_x() {
    for_each(queue, n, [x = vectors.x.data()] WS_KERNEL(Index i) { x[i] = 0; });
    x_is_zero = false;
  }

  Residual measure_start(Scalar* x) {
    const Residual residual = measure(x);
    if (std::isfinite(residual.norm)) return residual;
    throw Error(Fault::invalid_input, text("A times the starting point overflows in column ", column));
  }

  /// Solves the chosen rows for their own unknowns. The others become zero, unless they are kept.
  void solve_rows(const std::uint8_t* chosen, Scalar* x, bool keep_others) {
    for_each(queue, n,
             [=, b = vectors.b.data(), diagonal = matrix.analysis.diagonal.data()] WS_KERNEL(Index i) {
               if (chosen[i] || !keep_others) x[i] = chosen[i] ? b[i] / diagonal[i] : 0;
             });
  }

  /// Boundary values can make up nearly all of ‖b‖, and would then meet the tolerance by themselves. So they
  /// are solved first, and the tolerance must also hold for what they leave of b. Returns that part's norm.
  double start_from_heavy_rows() {
    solve_rows(matrix.analysis.heavy.data(), vectors.candidate.data(), false);
    best = measure_start(vectors.candidate.data());
    const double rest = best.reducible;
    if (has_guess && rest > 0) {
      solve_rows(matrix.analysis.fixed.data(), vectors.x.data(), true);
      best = measure_start(vectors.x.data());
    } else {
      vectors.x.swap(vectors.candidate);
    }
    x_is_zero = false;
    return options.relative_to == RelativeTo::rhs ? rest : best.reducible;
  }

  /// Sets the targets, and makes x a starting point whose residual is `best`.
  void begin() {
    best = {b_norm, b_norm};
    if (x_is_zero && nullspace != nullptr) write_zero_x();
    if (!x_is_zero) best = measure_start(vectors.x.data());
    if (options.keep_history) report.history.push_back(best.norm);
    const double rtol = options.rtol.value_or(kDefaultRtol);
    const double atol = options.atol.value_or(0);
    relative_target = rtol * (options.relative_to == RelativeTo::rhs ? b_norm : best.norm);
    reducible_target = target = std::max(relative_target, atol);
    if (matrix.analysis.heavy_rows > 0)
      reducible_target = std::clamp(rtol * start_from_heavy_rows(), atol, target);
  }

  [[nodiscard]] int next_burst() const {
    return static_cast<int>(std::min<Count>(plan.burst, options.max_iterations - report.iterations));
  }

  void record_burst(int steps, double ms, double scale) {
    report.iterations += steps;
    if (steps == 0) return;
    plan.burst = static_cast<int>(std::clamp<double>(steps * kBurstMs / ms, 1, ColumnVectors::kLongestBurst));
    if (!options.keep_history) return;
    for (const double squared : to_host(queue, vectors.history.data(), steps)) {
      if (std::isfinite(squared)) report.history.push_back(std::sqrt(squared) / scale);
    }
    from_device.count += 1;
    from_device.bytes += steps * static_cast<Count>(sizeof(double));
  }

  /// Iterates until the recurrence's residual is `aim`, and leaves the outcome in `candidate`.
  std::pair<Outcome, Residual> run_round(double aim) {
    const double scale = std::ldexp(1.0, -std::clamp(std::ilogb(best.reducible), -1000, 1000));
    const double scaled_aim =
        std::max(aim, (nullspace != nullptr ? kDeepestSingularRound : kEpsilon) * best.reducible) * scale;
    Method& method = *plan.method;
    Progress* progress = method.progress();
    const Scalar* base = x_is_zero ? nullptr : vectors.x.data();
    Scalar* candidate = vectors.candidate.data();
    method.start(x_is_zero ? vectors.b.data() : vectors.residual.data(), scale,
                 {0, 1, Outcome::running, 0, next_burst(), scaled_aim * scaled_aim,
                  options.keep_history ? vectors.history.data() : nullptr});
    while (true) {
      const Stopwatch burst;
      plan.loop->run();
      {
        // The check is queued behind the loop, so a solve that ends in this run waits for the device once.
        const Gate gate(queue, &progress->paused);
        method.correct(base, scale, candidate);
        if (nullspace == nullptr) queue_residual(candidate);
      }
      once(queue, [=, mailbox = queue.mailbox<Snapshot>()] WS_KERNEL() { mailbox->progress = *progress; });
      const auto seen = queue.collect<Snapshot>();
      record_burst(seen.progress.steps, burst.ms(), scale);
      if (seen.progress.paused == 0) {
        return {seen.progress.outcome,
                nullspace == nullptr ? split_residual(root(seen.residual)) : measure(candidate)};
      }
      if (next_burst() == 0 || stop.stop_requested()) {
        method.correct(base, scale, candidate);
        return {Outcome::running, measure(candidate)};
      }
      once(queue, [=, steps = next_burst()] WS_KERNEL() {
        progress->halt = 0;
        progress->steps = 0;
        progress->most_steps = steps;
      });
    }
  }

  /// Whether b itself, and not the rounding in A x, is what keeps the residual in the null space.
  bool b_is_inconsistent() {
    queue.copy(vectors.residual.data(), vectors.b.data(), vectors.b.bytes());
    return remove_null_part(vectors.residual.data()) >
           std::max({target, best.lost / 2, 100 * kEpsilon * b_norm});
  }

  StopReason iterate() {
    bool stalled = false;
    Outcome outcome = Outcome::running;
    for (bool first = true;; first = false) {
      if (best.norm <= target && (stalled || best.reducible <= reducible_target)) {
        return best.norm <= relative_target ? StopReason::rtol : StopReason::atol;
      }
      if (outcome == Outcome::indefinite) return StopReason::indefinite;
      if (outcome == Outcome::breakdown) return StopReason::breakdown;
      if (stalled || best.reducible == 0 || (best.lost > target && best.reducible <= reducible_target)) {
        return b_is_inconsistent() ? StopReason::inconsistent : StopReason::stagnation;
      }
      if (stop.stop_requested()) return StopReason::cancelled;
      if (report.iterations >= options.max_iterations) return StopReason::max_iterations;

      // ‖r‖² = reducible² + lost². A later round aims lower, to leave room for rounding.
      const double room =
          best.lost < target ? target * std::sqrt(1 - std::pow(best.lost / target, 2)) : target;
      Residual reached;
      std::tie(outcome, reached) = run_round(std::min(room, reducible_target) / (first ? 1 : 4));
      if (!std::isfinite(reached.norm)) return StopReason::breakdown;
      stalled = outcome == Outcome::ended_on_target && reached.reducible > best.reducible / 2;
      // An interrupted first round keeps its iterate, whose error has fallen even if its residual has not.
      if (reached.reducible < best.reducible || (first && outcome == Outcome::running)) {
        vectors.x.swap(vectors.candidate);
        x_is_zero = false;
        best = reached;
      }
    }
  }

  /// Judges a solve that stagnated.
  void judge_floor() {
    const double backward_error =
        best.norm / (product_norm(queue, matrix.csr, vectors.x.data(), Terms::sizes) + b_norm);
    if (!options.rtol && !options.atol && backward_error <= 8 * kEpsilon && report.relative_residual < 1e-6) {
      report.reason = StopReason::precision;
      return;
    }
    report.message = text(
        std::setprecision(2), "the relative residual stopped falling at ", report.relative_residual,
        ", with a backward error of ", backward_error,
        backward_error <= 8 * kEpsilon ? ": the tolerance is below what double precision allows here" : "");
  }

  void explain() {
    switch (report.reason) {
      case StopReason::stagnation:
        judge_floor();
        break;
      case StopReason::max_iterations:
        report.message = text("the limit of ", options.max_iterations, " iterations was reached");
        break;
      case StopReason::indefinite:
        report.message =
            "the matrix is not definite, and cg needs it to be positive or negative definite. If it is meant "
            "to be singular, give its nullspace";
        break;
      case StopReason::breakdown:
        report.message =
            "the recurrence divided by zero or overflowed: the matrix may be singular or indefinite";
        break;
      case StopReason::inconsistent:
        report.message =
            text(std::setprecision(2), "the matrix is singular and b is inconsistent: ", best.lost / b_norm,
                 " of its norm lies in the null space. x is the least-squares solution");
        break;
      case StopReason::cancelled:
        report.message = "the solve was cancelled";
        break;
      default:
        break;
    }
  }

  ColumnReport solve() {
    b_norm = checked_norm(vectors.b.data(), "the right-hand side");
    if (has_guess) checked_norm(vectors.x.data(), "the guess");
    if (b_norm == 0) has_guess = false;
    x_is_zero = !has_guess;
    begin();
    report.reason = iterate();
    if (x_is_zero) {
      write_zero_x();
      queue.wait();
    }
    report.residual_norm = best.norm;
    report.relative_residual = b_norm == 0 ? 0 : best.norm / b_norm;
    explain();
    return std::move(report);
  }
};

}  // namespace

ColumnReport solve_column(const ColumnTask& task) {
  return ColumnSolver{task}.solve();
}

}  // namespace warmsolve::solvers::WS_DEVICE
