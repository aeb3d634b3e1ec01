// The direct method. A start is one solve with the factors, so solve_column()'s rounds are iterative
// refinement against the true residual.

#include "solvers/krylov/method.hpp"

namespace warmsolve::solvers::WS_TYPE {
namespace {

class Direct final : public Method {
 public:
  Direct(const SetupRequest& request, Factorization& factors)
      : queue_(request.queue),
        factors_(factors),
        n_(request.matrix.rows()),
        unscale_(request.matrix.analysis.sign() * request.matrix.analysis.unit),
        progress_(queue_, 1),
        r_(queue_, n_),
        d_(queue_, n_) {}

  void start(const Work* residual, double scale, const Progress& initial) override {
    for_each(queue_, n_, [=, r = r_.data(), progress = progress_.data()] WS_KERNEL(Index i) {
      r[i] = scale * static_cast<Scalar>(residual[i]);
      if (i > 0) return;
      *progress = initial;
      progress->end(Outcome::ended_on_target);
    });
    factors_.solve(r_.data(), d_.data());
  }

  void iterate() override {}

  void correct(const Work* base, double scale, Work* x) override {
    for_each(queue_, n_, [=, d = d_.data(), unscale = unscale_, undo = 1 / scale] WS_KERNEL(Index i) {
      x[i] = corrected(base, i, unscale * d[i], undo);
    });
  }

  [[nodiscard]] Progress* progress() const override { return progress_.data(); }

 private:
  Queue& queue_;
  Factorization& factors_;
  Index n_;
  double unscale_;
  Buffer<Progress> progress_;
  Buffer<Scalar> r_;
  Buffer<Scalar> d_;
};

}  // namespace

std::unique_ptr<Method> make_direct(const SetupRequest& request, Factorization& factors) {
  return std::make_unique<Direct>(request, factors);
}

}  // namespace warmsolve::solvers::WS_TYPE
