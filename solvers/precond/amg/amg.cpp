// Algebraic multigrid: builds the hierarchy in the narrowest precision that costs no convergence.
//
// Rounding the hierarchy by ε disturbs the correction of the smoothest error by about κ ε² of its energy,
// where κ is the condition number at a unit diagonal. The limits below keep that under a tenth.

#include <cmath>

#include "solvers/precond/amg/cycle.hpp"

namespace warmsolve::solvers::WS_DEVICE {
namespace {

constexpr double kHalfConditionLimit = 1e6;
constexpr double kSingleConditionLimit = 1e11;
/// Of the diagonal, as the ratio of its largest entry to its smallest.
constexpr double kSingleRangeLimit = 1e40;

/// The largest of |a_ii| and of -|a_ii| over the rows that the hierarchy keeps.
Maxima<2> diagonal_range(Queue& queue, const Analysis& analysis) {
  return total<Maxima<2>>(
      queue, analysis.diagonal.size(),
      [diagonal = analysis.diagonal.data(), fixed = analysis.fixed.data()] WS_KERNEL(Index i) {
        return fixed[i] || diagonal[i] == 0 ? Maxima<2>::neutral()
                                            : Maxima<2>{std::abs(diagonal[i]), -std::abs(diagonal[i])};
      });
}

}  // namespace

std::unique_ptr<Preconditioner> make_amg(const SetupRequest& request) {
  Queue& queue = request.queue;
  const Analysis& analysis = request.matrix.analysis;
  require_full_diagonal(queue, request.matrix, "amg");
  if (analysis.info.diagonal_sign == DiagonalSign::mixed) {
    throw Error(Fault::unsuitable,
                "amg needs a definite matrix, and this one has both signs on its diagonal");
  }
  const bool keeps_no_row = analysis.info.fixed_rows + analysis.empty_rows == analysis.info.rows;
  const Maxima<2> range = keeps_no_row ? Maxima<2>{1, -1} : diagonal_range(queue, analysis);
  const double typical_scale = 1 / std::sqrt(std::sqrt(range[0]) * std::sqrt(-range[1]));
  const AmgOptions& options = request.options.amg;

  // A matrix that is inverted whole is solved in one iteration, if in full precision.
  const bool full = options.full_precision || analysis.info.entries < kLeastNarrowed ||
                    request.matrix.rows() <= largest_inverted(queue);
  if (!full && range[0] / -range[1] < kSingleRangeLimit) {
    auto cycle = std::make_unique<Cycle<float>>(queue, build_hierarchy<float>(request), typical_scale);
    const double condition = cycle->amplification();
    if (condition < kHalfConditionLimit) cycle->narrow();
    if (condition < kSingleConditionLimit) return cycle;
  }
  return std::make_unique<Cycle<Scalar>>(queue, build_hierarchy<Scalar>(request), typical_scale);
}

}  // namespace warmsolve::solvers::WS_DEVICE
