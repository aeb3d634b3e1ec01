#include "solvers/krylov/verdict.hpp"

#include <iomanip>

#include "solvers/text.hpp"

namespace warmsolve::solvers {
namespace {

std::string explain_stagnation(const ColumnReport& report, const Evidence& evidence) {
  std::string cause;
  if (is_at_floor(evidence.backward_error, evidence.epsilon)) {
    cause = text(": the tolerance is below what ", evidence.single ? "single" : "double",
                 " precision allows here");
  } else if (evidence.method.ends_with("gmres")) {
    cause = ": try a longer restart or a stronger preconditioner, unless the matrix is singular";
  }
  return text(std::setprecision(2), "the relative residual stopped falling at ", report.relative_residual,
              ", with a backward error of ", evidence.backward_error, cause);
}

std::string explain(const ColumnReport& report, const Evidence& evidence) {
  switch (report.reason) {
    case StopReason::stagnation:
      return explain_stagnation(report, evidence);
    case StopReason::max_iterations:
      return text("the limit of ", evidence.options.max_iterations, " iterations was reached");
    case StopReason::indefinite:
      if (evidence.method == "minres")
        return "the preconditioner is not definite, and minres needs it to be: use jacobi, or gmres";
      return "the matrix is not definite, and cg needs it to be positive or negative definite: use minres or "
             "gmres. If "
             "it is meant to be singular, give its nullspace";
    case StopReason::breakdown:
      return text(evidence.method,
                  " broke down, by a division by zero or an overflow: the matrix may be singular",
                  evidence.method == "cg" ? " or indefinite" : "",
                  evidence.method == "bicgstab" ? ". If it is not, use gmres" : "");
    case StopReason::inconsistent:
      return text(std::setprecision(2), "the matrix is singular and b is inconsistent: ", evidence.lost_share,
                  " of its norm lies in the null space. x is the least-squares solution");
    case StopReason::cancelled:
      return "the solve was cancelled";
    default:
      return {};
  }
}

}  // namespace

void give_verdict(ColumnReport& report, const Evidence& evidence) {
  if (report.reason == StopReason::stagnation && !evidence.options.rtol && !evidence.options.atol &&
      is_at_floor(evidence.backward_error, evidence.epsilon) &&
      report.relative_residual < (evidence.single ? 1e-2 : 1e-6)) {
    report.reason = StopReason::precision;
  }
  report.message = explain(report, evidence);
}

}  // namespace warmsolve::solvers
