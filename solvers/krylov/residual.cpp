#include "solvers/krylov/residual.hpp"

#include "solvers/matrix/operator_product.hpp"

namespace warmsolve::solvers::WS_TYPE {
namespace {

/// Takes from a vector what the matrix's range lacks, where that is known, and returns its norm.
double remove_unreachable(const ResidualMeter& meter, Work* vector) {
  if (meter.nullspace == nullptr || !meter.matrix.analysis.info.hermitian) return 0;
  meter.nullspace->remove_from(vector);
  return meter.nullspace->removed_norm();
}

double norm_of(const ResidualMeter& meter, const Work* vector) {
  const VectorEvents event(meter.queue, meter.matrix.rows());
  return norm(event(kNorm), vector, meter.matrix.rows());
}

}  // namespace

void ResidualMeter::queue_product(const Work* x) {
  const Analysis& analysis = matrix.analysis;
  multiply<Sums<6>, Scalar>(
      Event(queue, "MatResidual"), matrix, x, b,
      [r = residual, fixed = analysis.fixed.data(),
       heavy = skips_solved_rows ? analysis.heavy.data() : nullptr] WS_KERNEL(Index i, Scalar product,
                                                                              Work given) {
        const Scalar difference = given - product;
        const bool solved = heavy != nullptr && heavy[i] &&
                            (fixed[i] || magnitude(difference) <= 8 * kEpsilon * magnitude(given));
        r[i] = solved ? 0 : static_cast<Work>(difference);
        const Squares all = square(difference);
        const Squares rest = solved ? Squares{} : all;
        return Sums<6>{all[0], all[1], all[2], rest[0], rest[1], rest[2]};
      },
      [mailbox = mail()] WS_KERNEL(const Sums<6>& squares) { mailbox->squares = squares; });
}

Residual ResidualMeter::finish(const Mail& mail) {
  const Sums<6>& squares = mail.squares;
  Residual result{root({squares[0], squares[1], squares[2]}), root({squares[3], squares[4], squares[5]})};
  result.lost = lost_weight * remove_unreachable(*this, residual);
  if (result.lost > 0) result.size = norm_of(*this, residual);
  result.reducible = judge(residual, result.size);
  result.judged = plan.judges_preconditioned ? std::hypot(result.reducible, result.lost) : result.norm;
  return result;
}

Residual ResidualMeter::measure(Work* x) {
  if (nullspace != nullptr) nullspace->remove_from(x);
  queue_product(x);
  return finish(queue.collect<BlockMail>()[lane]);
}

double ResidualMeter::judge(const Work* vector, double size) {
  if (!plan.judges_preconditioned || size == 0 || !std::isfinite(size)) return size;
  const double scale = scale_for(size);
  precondition(queue, matrix.rows(), *plan.lanes[lane].preconditioner, scale, vector, spare);
  return norm_of(*this, spare) * matrix.analysis.unit / scale;
}

double ResidualMeter::lost_part_of_b() {
  queue.copy(residual, b, matrix.rows() * sizeof(Work));
  return lost_weight * remove_unreachable(*this, residual);
}

double ResidualMeter::backward_error(const Work* x, double residual_norm, double b_norm) {
  return residual_norm / (matrix.size_of_terms(queue, x) + b_norm);
}

}  // namespace warmsolve::solvers::WS_TYPE
