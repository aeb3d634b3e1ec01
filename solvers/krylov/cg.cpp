// Preconditioned conjugate gradients, for definite matrices of either sign.

#include "solvers/krylov/method.hpp"
#include "solvers/matrix/product.hpp"

namespace warmsolve::solvers::WS_DEVICE {
namespace {

/// A singular matrix whose values were rounded has null eigenvalues of either sign. CG passes each negative
/// one in a single step of negative curvature, so a few such steps do not end it.
constexpr int kNegativeStepsAllowed = 4;

struct Scalars {
  double rho;  ///< r·z
  double inverse_previous_rho;
  double alpha;
  Progress progress;
  int negative_steps = 0;
};

template <class PortType>
class ConjugateGradients final : public Method {
 public:
  ConjugateGradients(const SetupRequest& request, Preconditioner& preconditioner, PortType port)
      : queue_(request.queue),
        matrix_(request.matrix),
        nullspace_(request.nullspace),
        preconditioner_(preconditioner),
        port_(port),
        n_(matrix_.rows()),
        scalars_(queue_, 1),
        d_(queue_, n_),
        r_(queue_, n_),
        p_(queue_, n_),
        q_(queue_, n_) {}

  void start(const Scalar* residual, double scale, const Progress& initial) override {
    reduce<Sums<1>>(
        queue_, n_,
        [=, port = port_, d = d_.data(), r = r_.data(), p = p_.data()] WS_KERNEL(Index i) {
          const Scalar scaled = scale * residual[i];
          const double rho = port.put(i, scaled);
          r[i] = scaled;
          d[i] = p[i] = 0;
          return Sums<1>{rho};
        },
        [=, s = scalars_.data()] WS_KERNEL(const Sums<1>& rho) {
          *s = {rho[0], 0, 0, initial};
        });
  }

  /// Moves the matrix and 10 vectors through memory, and the preconditioner's share.
  void iterate() override {
    const PortType port = port_;
    Scalars* s = scalars_.data();
    Scalar* d = d_.data();
    Scalar* r = r_.data();
    Scalar* p = p_.data();
    Scalar* q = q_.data();

    // z = M⁻¹r, ρ = r·z
    preconditioner_.apply(&s->rho);

    // p = z + (ρ / ρ_previous) p. The last iteration's d += α p waited for this kernel, which reads p anyway.
    for_each(queue_, n_, [=] WS_KERNEL(Index i) {
      const Scalar previous = p[i];
      const Scalar direction = port.get(i, r + i) + s->rho * s->inverse_previous_rho * previous;
      d[i] += s->alpha * previous;
      p[i] = direction;
    });

    // q = A p, α = ρ / p·q
    multiply<Sums<1>>(
        queue_, matrix_.packed, p, p,
        [=] WS_KERNEL(Index i, Scalar product, Scalar direction) {
          q[i] = product;
          return Sums<1>{direction * product};
        },
        [=, sign = matrix_.analysis.sign()] WS_KERNEL(const Sums<1>& curvature) {
          const double rho = s->rho;
          const double alpha = rho / curvature[0];
          const bool definite =
              !(rho < 0 || (sign * curvature[0] < 0 && ++s->negative_steps > kNegativeStepsAllowed));
          const bool sound = definite && std::isfinite(alpha) && alpha != 0;
          s->alpha = sound ? alpha : 0;
          s->inverse_previous_rho = 1 / rho;
          if (!sound) s->progress.end(definite ? Outcome::breakdown : Outcome::indefinite);
        });

    // Rounding would otherwise leave r a part in the null space, which no step can remove.
    if (nullspace_ != nullptr) nullspace_->remove_from(q);

    // r -= α q
    reduce<Sums<2>>(
        queue_, n_,
        [=] WS_KERNEL(Index i) {
          const Scalar next = r[i] - s->alpha * q[i];
          const double rho = port.put(i, next);
          r[i] = next;
          return Sums<2>{next * next, rho};
        },
        [=] WS_KERNEL(const Sums<2>& dots) {
          if (PortType::kPointwise) s->rho = dots[1];
          s->progress.count(dots[0]);
        });
  }

  void correct(const Scalar* base, double scale, Scalar* x) override {
    for_each(queue_, n_,
             [=, s = scalars_.data(), d = d_.data(), p = p_.data(), undo = 1 / scale] WS_KERNEL(Index i) {
               x[i] = (base != nullptr ? base[i] : 0) + (d[i] + s->alpha * p[i]) * undo;
             });
  }

  [[nodiscard]] Progress* progress() const override { return &scalars_.data()->progress; }

 private:
  Queue& queue_;
  const Operator& matrix_;
  Nullspace* nullspace_;
  Preconditioner& preconditioner_;
  PortType port_;
  Index n_;
  Buffer<Scalars> scalars_;
  Buffer<Scalar> d_;
  Buffer<Scalar> r_;
  Buffer<Scalar> p_;
  Buffer<Scalar> q_;
};

}  // namespace

std::unique_ptr<Method> make_cg(const SetupRequest& request, Preconditioner& preconditioner) {
  return std::visit(
      [&]<class PortType>(PortType port) -> std::unique_ptr<Method> {
        return std::make_unique<ConjugateGradients<PortType>>(request, preconditioner, port);
      },
      preconditioner.port());
}

}  // namespace warmsolve::solvers::WS_DEVICE
