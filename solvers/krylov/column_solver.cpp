#include "solvers/krylov/column_solver.hpp"

#include <cmath>

#include "solvers/krylov/residual.hpp"
#include "solvers/krylov/verdict.hpp"
#include "solvers/stopwatch.hpp"
#include "solvers/text.hpp"

namespace warmsolve::solvers::WS_TYPE {
namespace {

/// A round starts with about ε of its residual in the null space, and must stay well above that.
constexpr double kDeepestSingularRound = kSingle ? 1e-5 : 1e-11;
/// One run of the loop takes about this long, which bounds the wait for a cancellation.
constexpr double kBurstMs = 10;

/// Public throughout, because nvcc allows kernels in public functions only.
struct ColumnSolver : ColumnTask {
  Index n = matrix.rows();
  ResidualMeter meter{
      queue, matrix, nullspace, plan, vectors.b.data(), vectors.residual.data(), vectors.spare.data()};
  bool x_is_zero = true;  ///< While it is, x is not read and b stands for the residual.
  double b_norm = 0;
  double b_judged = 0;
  double relative_target = 0;
  double target = 0;
  double reducible_target = 0;
  Residual best{};  ///< That of x.
  double first_reducible = 0;
  Attempt report{};

  double checked_norm(const Work* vector, const char* name) {
    const double size = norm(queue, vector, n);
    if (std::isfinite(size)) return size;
    const auto row = find_first(queue, n, [=] WS_KERNEL(Index i) { return !is_finite(vector[i]); });
    if (!row) throw Error(Fault::invalid_input, text("the norm of ", name, " overflows in column ", column));
    throw Error(Fault::invalid_input, text(name, " holds ", read(queue, vector + *row), " in row ", *row,
                                           ", column ", column, " (counting from 0)"));
  }

  void write_zero_x() {
    for_each(queue, n, [x = vectors.x.data()] WS_KERNEL(Index i) { x[i] = 0; });
    x_is_zero = false;
  }

  Residual measure_start(Work* x) {
    const Residual residual = meter.measure(x);
    if (std::isfinite(residual.norm)) return residual;
    throw Error(Fault::invalid_input, text("A times the starting point overflows in column ", column));
  }

  /// Solves the chosen rows for their own unknowns. The others become zero, unless they are kept.
  void solve_rows(const std::uint8_t* chosen, Work* x, bool keep_others) {
    for_each(queue, n,
             [=, b = vectors.b.data(), diagonal = matrix.analysis.diagonal.data()] WS_KERNEL(Index i) {
               if (chosen[i] || !keep_others) x[i] = chosen[i] ? static_cast<Work>(b[i] / diagonal[i]) : 0;
             });
  }

  /// Boundary values can make up nearly all of ‖b‖, and would then meet the tolerance by themselves. So they
  /// are solved first, and the tolerance must also hold for what they leave of b. Returns that part's norm;
  /// or nothing, having changed no unknown, if neither b nor the plan calls for this.
  std::optional<double> start_from_heavy_rows() {
    if (matrix.analysis.heavy_rows == 0 || (plan.judges_preconditioned && !plan.skips_fixed_rows))
      return std::nullopt;
    meter.skips_solved_rows = true;
    solve_rows(matrix.analysis.heavy.data(), vectors.candidate.data(), false);
    const Residual rest = measure_start(vectors.candidate.data());
    if (!plan.skips_fixed_rows && rest.size >= b_norm / 10) {
      meter.skips_solved_rows = false;
      if (!x_is_zero) best = measure_start(vectors.x.data());
      return std::nullopt;
    }
    if (has_guess && rest.size > 0) {
      solve_rows(matrix.analysis.fixed.data(), vectors.x.data(), true);
      best = measure_start(vectors.x.data());
    } else {
      vectors.x.swap(vectors.candidate);
      best = rest;
    }
    x_is_zero = false;
    return options.relative_to == RelativeTo::rhs ? rest.reducible : best.reducible;
  }

  /// Sets the targets, and makes x a starting point whose residual is `best`.
  void begin() {
    b_judged = meter.judge(vectors.b.data(), b_norm);
    if (plan.judges_preconditioned && b_judged > 0) meter.lost_weight = b_judged / b_norm;
    best = {b_norm, b_norm, b_judged, b_judged};
    if (x_is_zero && nullspace != nullptr) write_zero_x();
    if (!x_is_zero) best = measure_start(vectors.x.data());
    tell(0, {&best.judged, 1});
    const double rtol = options.rtol.value_or(default_rtol(kSingle));
    const double atol = options.atol.value_or(0);
    const double reference = options.relative_to == RelativeTo::rhs ? b_judged : best.judged;
    const std::optional<double> rest = start_from_heavy_rows();
    // Multigrid maps the fixed rows to nothing, so M⁻¹b can be zero where b is not.
    relative_target = rtol * (plan.judges_preconditioned && reference == 0 ? rest.value_or(0) : reference);
    reducible_target = target = std::max(relative_target, atol);
    if (rest && !plan.judges_preconditioned) reducible_target = std::clamp(rtol * *rest, atol, target);
    first_reducible = best.reducible;
  }

  [[nodiscard]] bool is_watched() const { return options.keep_history || options.monitor; }

  void tell(Count first_iteration, std::span<const double> norms) {
    if (options.keep_history) report.history.insert(report.history.end(), norms.begin(), norms.end());
    if (options.monitor && !norms.empty()) options.monitor(column, first_iteration, norms);
  }

  [[nodiscard]] int next_burst() const {
    const Count last =
        trial != nullptr ? std::min(trial->next_look(), options.max_iterations) : options.max_iterations;
    return static_cast<int>(std::min<Count>(plan.burst, last - report.iterations));
  }

  /// Lets the trial look at the least residual so far, if that is due.
  bool gives_up(double least) {
    if (trial == nullptr) return false;
    if (trial->gave_up() || report.iterations < trial->next_look()) return trial->gave_up();
    const double aim = std::max(reducible_target, kEpsilon * first_reducible);
    return trial->gives_up(report.iterations, std::log10(first_reducible / least),
                           std::log10(first_reducible / aim));
  }

  /// `gain` takes the stopping rule's norms to the device's.
  void record_burst(int steps, double ms, double gain) {
    report.iterations += steps;
    if (steps == 0) return;
    plan.burst = static_cast<int>(std::clamp<double>(steps * kBurstMs / ms, 1, ColumnVectors::kLongestBurst));
    if (!is_watched()) return;
    std::vector<double> norms = to_host(queue, vectors.history.data(), steps);
    if (!std::isfinite(norms.back())) norms.pop_back();
    for (double& value : norms) value = std::sqrt(value) / gain;
    tell(report.iterations - steps + 1, norms);
    from_device.count += 1;
    from_device.bytes += steps * static_cast<Count>(sizeof(double));
  }

  /// Iterates until the recurrence's residual is `aim`, and leaves the outcome in `candidate`.
  std::pair<Outcome, Residual> run_round(double aim) {
    const double scale = scale_for(best.size);
    const double gain = plan.judges_preconditioned ? scale / matrix.analysis.unit : scale;
    const double scaled_aim =
        std::max(aim, (nullspace != nullptr ? kDeepestSingularRound : kEpsilon) * best.reducible) * gain;
    Method& method = *plan.method;
    Progress* progress = method.progress();
    const Work* base = x_is_zero ? nullptr : vectors.x.data();
    Work* candidate = vectors.candidate.data();
    method.start(x_is_zero ? vectors.b.data() : vectors.residual.data(), scale,
                 {0, 1, Outcome::running, 0, next_burst(), scaled_aim * scaled_aim,
                  is_watched() ? vectors.history.data() : nullptr});
    while (true) {
      const Stopwatch burst;
      if (plan.loop) plan.loop->run();
      {
        // The check is queued behind the loop, so a solve that ends in this run waits for the device once.
        const Gate gate(queue, &progress->paused);
        method.correct(base, scale, candidate);
        if (meter.can_queue()) meter.queue_product(candidate);
      }
      using Mail = ResidualMeter::Mail;
      once(queue, [=, mailbox = queue.mailbox<Mail>()] WS_KERNEL() { mailbox->progress = *progress; });
      const auto seen = queue.collect<Mail>();
      record_burst(seen.progress.steps, burst.ms(), gain);
      if (seen.progress.paused == 0)
        return {seen.progress.outcome, meter.can_queue() ? meter.finish(seen) : meter.measure(candidate)};
      const double least = std::min(best.reducible, std::sqrt(seen.progress.least_squared) / gain);
      if (gives_up(least) || next_burst() == 0 || stop.stop_requested()) {
        method.correct(base, scale, candidate);
        return {Outcome::running, meter.measure(candidate)};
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
    return meter.lost_part_of_b() > std::max({target, best.lost / 2, 100 * kEpsilon * b_judged});
  }

  /// Whether a round that ended like this shows that more of them are of no use.
  [[nodiscard]] bool has_stalled(Outcome outcome, const Residual& reached) const {
    if (outcome == Outcome::running) return false;
    return !(reached.reducible < best.reducible * (outcome == Outcome::restart ? 1 - 1e-9 : 0.5));
  }

  StopReason iterate() {
    bool stalled = false;
    bool drifted = false;
    Outcome outcome = Outcome::running;
    for (bool first = true;; first = false) {
      if (best.judged <= target && (stalled || best.reducible <= reducible_target)) {
        return best.judged <= relative_target ? StopReason::rtol : StopReason::atol;
      }
      if (outcome == Outcome::indefinite) return StopReason::indefinite;
      if (outcome == Outcome::breakdown && stalled) return StopReason::breakdown;
      if (stalled || best.reducible == 0 || (best.lost > target && best.reducible <= reducible_target)) {
        return b_is_inconsistent() ? StopReason::inconsistent : StopReason::stagnation;
      }
      if (stop.stop_requested()) return StopReason::cancelled;
      if (report.iterations >= options.max_iterations || gives_up(best.reducible))
        return StopReason::max_iterations;

      // ‖r‖² = reducible² + lost². After a recurrence has drifted, the next aims lower to leave room for
      // that.
      const double room =
          best.lost < target ? target * std::sqrt(1 - std::pow(best.lost / target, 2)) : target;
      drifted |= outcome == Outcome::ended_on_target;
      Residual reached;
      std::tie(outcome, reached) = run_round(std::min(room, reducible_target) / (drifted ? 4 : 1));
      if (!std::isfinite(reached.norm + reached.judged)) return StopReason::breakdown;
      if (plan.factors) tell(++report.iterations, {&reached.judged, 1});
      stalled = has_stalled(outcome, reached);
      if (reached.reducible < best.reducible ||
          (first && outcome == Outcome::running && plan.error_only_falls)) {
        vectors.x.swap(vectors.candidate);
        x_is_zero = false;
        best = reached;
      }
    }
  }

  /// The first empty row in which b is not zero, if those rows alone keep the residual above the target.
  std::optional<Count> unreachable_row() {
    if (matrix.analysis.empty_rows == 0) return std::nullopt;
    const auto part = [a = matrix.csr.view(), b = vectors.b.data()] WS_KERNEL(Index i) -> Scalar {
      return a.is_empty(i) ? static_cast<Scalar>(b[i]) : 0;
    };
    const double size = root(total<Squares>(queue, n, [=] WS_KERNEL(Index i) { return square(part(i)); }));
    if (size * meter.lost_weight <= target) return std::nullopt;
    return find_first(queue, n, [=] WS_KERNEL(Index i) { return part(i) != 0; });
  }

  Evidence gather_evidence() {
    Evidence evidence{plan.route, options, kSingle, kEpsilon};
    if (converged(report.reason) || report.reason == StopReason::cancelled) return evidence;
    if (report.reason == StopReason::stagnation)
      evidence.backward_error = meter.backward_error(vectors.x.data(), best.norm, b_norm);
    evidence.lost_share = best.lost / b_judged;
    evidence.empty_row = unreachable_row();
    if (plan.factors) evidence.null_pivots = plan.factors->null_pivots();
    return evidence;
  }

  Attempt solve() {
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
    if (report.iterations > 0)
      report.digits = std::min(std::log10(first_reducible / best.reducible), -std::log10(kEpsilon));
    report.is_final = give_verdict(report, gather_evidence());
    return std::move(report);
  }
};

}  // namespace

Attempt solve_column(const ColumnTask& task) {
  return ColumnSolver{task}.solve();
}

}  // namespace warmsolve::solvers::WS_TYPE
