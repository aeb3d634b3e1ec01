// The Chebyshev preconditioner: a fixed number of Jacobi sweeps x += w (f - A x) from zero, whose weights are
// the reciprocal roots of the polynomial that is least on the upper part of the spectrum.

#include <cmath>
#include <vector>

#include "solvers/matrix/combine.hpp"
#include "solvers/matrix/spectrum.hpp"
#include "solvers/precond/table.hpp"

namespace warmsolve::solvers::WS_FIELD {
namespace {

/// In Leja's order: each root is the farthest from those before, which keeps the partial results small.
std::vector<double> leja_roots(int degree, double low, double high) {
  std::vector<double> roots = chebyshev_roots(degree, low, high);
  for (auto next = roots.begin() + 1; next < roots.end(); ++next) {
    const auto distance = [&](double root) {
      double product = 1;
      for (auto taken = roots.begin(); taken < next; ++taken) product *= std::abs(root - *taken);
      return product;
    };
    std::iter_swap(next, std::max_element(next, roots.end(),
                                          [&](double a, double b) { return distance(a) < distance(b); }));
  }
  return roots;
}

/// The matrix with a unit diagonal, S (A / phase) S, and the scalings that make its inverse the system's.
struct UnitDiagonal {
  Csr matrix;
  Buffer<Scalar> before;
  Buffer<double> after;
  double bound;  ///< Gershgorin's, on the eigenvalues' sizes.
};

UnitDiagonal scale_to_unit_diagonal(Queue& queue, const Operator& matrix) {
  const Analysis& analysis = matrix.analysis;
  const double factor = analysis.sign() * analysis.unit;
  const Scalar* diagonal = analysis.diagonal.data();
  const std::uint8_t* fixed = analysis.fixed.data();
  const Index n = matrix.rows();
  UnitDiagonal scaled{on_pattern(queue, matrix.csr), Buffer<Scalar>(queue, n), Buffer<double>(queue, n)};
  Scalar* before = scaled.before.data();
  double* after = scaled.after.data();
  for_each(queue, n, [=] WS_KERNEL(Index i) {
    // A fixed row keeps its unknown's scale, since its column is not the mirror image of its row.
    after[i] = fixed[i] ? 1 : std::sqrt(magnitude(finite_reciprocal<Scalar>(factor * diagonal[i])));
    before[i] = finite_reciprocal<Scalar>(factor * diagonal[i] * after[i]);
  });
  const Buffer<Maxima<2>> row_sums(queue, n);  // Those of two similar matrices.
  Maxima<2>* sums = row_sums.data();
  const WithGhosts all_after(queue, matrix.csr.halo, after);
  const WithGhosts all_fixed(queue, matrix.csr.halo, fixed);
  for_each_team(queue, n, matrix.csr.row_team(),
                [=, a = matrix.csr.view(), values = scaled.matrix.values.data(), after = all_after.data(),
                 fixed = all_fixed.data()] WS_KERNEL(Index i, const Team& team) {
                  double plain = 0;
                  double weighted = 0;
                  for (Index e = a.begin(i) + team.lane; e < a.end(i); e += team.size) {
                    const Index j = a.indices[e];
                    const Scalar value = values[e] = before[i] * (factor * a.values[e]) * after[j];
                    if (fixed[j] && j != i) continue;
                    plain += magnitude(value);
                    weighted += magnitude(value) * after[i] / after[j];
                  }
                  const Maxima<2> both{team.combine<Add>(plain), team.combine<Add>(weighted)};
                  if (team.lane == 0) sums[i] = both;
                });
  const auto bounds = total<Maxima<2>>(queue, n, [=] WS_KERNEL(Index i) { return sums[i]; });
  scaled.bound = std::max(1.0, std::min(bounds[0], bounds[1]));
  return scaled;
}

template <class Stored>
struct Polynomial {
  Packed matrix;
  Buffer<Stored> before;
  Buffer<Stored> after;
  std::vector<double> roots;
};

template <class Stored>
Polynomial<Stored> fit_polynomial(const SetupRequest& request) {
  Queue& queue = request.queue;
  const UnitDiagonal scaled = scale_to_unit_diagonal(queue, request.matrix);
  Slicing slicing = request.matrix.slicing_for(scaled.matrix);
  Packed matrix = pack(queue, scaled.matrix, kPrecisionOf<Stored>, {}, slicing);
  const int degree = request.options.chebyshev_degree;
  const Analysis& analysis = request.matrix.analysis;
  const bool hermitian = analysis.info.hermitian && !analysis.is_indefinite();  // Once scaled.
  const double high = hermitian
                          ? std::min(1.02 * scaled.bound, 1.15 * largest_eigenvalue<Stored>(queue, matrix))
                          : 1.02 * scaled.bound;
  // A narrower interval leaves more room for eigenvalues off the real axis.
  const double low = high * (hermitian ? std::min(0.3, 0.6 / (degree * degree)) : 0.2);
  return {std::move(matrix), converted<Stored>(queue, scaled.before), converted<Stored>(queue, scaled.after),
          leja_roots(degree, low, high)};
}

template <class Stored>
class Chebyshev final : public Preconditioner {
 public:
  explicit Chebyshev(const SetupRequest& request)
      : Chebyshev(request.queue, share(fit_polynomial<Stored>(request))) {}
  Chebyshev(Queue& queue, std::shared_ptr<const Polynomial<Stored>> polynomial)
      : queue_(queue),
        polynomial_(std::move(polynomial)),
        in_(filled<Stored>(queue_, polynomial_->matrix.rows, 0)),
        out_(filled<Stored>(queue_, in_.size(), 0)),
        spare_(filled<Stored>(queue_, in_.size(), 0)) {}

  [[nodiscard]] Port port() const override {
    return StagedPort<Stored>{polynomial_->before.data(), in_.data(), out_.data(), polynomial_->after.data()};
  }

  void apply(double* dot) override {
    const EventGroup group(queue_, "PCApply");
    const Packed& a = polynomial_->matrix;
    const std::vector<double>& roots = polynomial_->roots;
    const Stored* f = in_.data();
    // The first sweep from zero gives only a multiple of f, so it is never stored.
    Term<Stored> x{f, static_cast<RealOf<Stored>>(1 / roots.front())};
    if (roots.size() == 1) return combine<Stored>(queue_, out_.data(), a, {f, 0}, x, {}, dot);
    for (std::size_t k = 1; k < roots.size(); ++k) {
      const std::size_t left = roots.size() - 1 - k;
      const auto w = static_cast<RealOf<Stored>>(1 / roots[k]);
      Stored* into = left % 2 == 0 ? out_.data() : spare_.data();
      combine<Stored>(queue_, into, a, {x.vector, -w * x.weight}, {f, w}, x, left == 0 ? dot : nullptr);
      x = {into};
    }
  }

  [[nodiscard]] std::unique_ptr<Preconditioner> twin() const override {
    return std::make_unique<Chebyshev>(queue_, polynomial_);
  }

 private:
  Queue& queue_;
  std::shared_ptr<const Polynomial<Stored>> polynomial_;
  Buffer<Stored> in_;
  Buffer<Stored> out_;
  Buffer<Stored> spare_;
};

}  // namespace

std::unique_ptr<Preconditioner> make_chebyshev(const SetupRequest& request) {
  require_full_diagonal(request.queue, request.matrix, "chebyshev");
  if (request.definite)
    require_definite_diagonal(request.matrix, "chebyshev under cg or minres",
                              "jacobi with minres, or ilu with gmres");
  return make_in_own_precision<Chebyshev>(request);
}

}  // namespace warmsolve::solvers::WS_FIELD
