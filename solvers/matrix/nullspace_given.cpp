#include <vector>

#include "solvers/matrix/nullspace.hpp"
#include "solvers/text.hpp"

namespace warmsolve::solvers::WS_DEVICE {
namespace {

class Basis final : public Nullspace {
 public:
  Basis(Queue& queue, Index n) : queue_(queue), n_(n) {}

  /// Gram-Schmidt, twice. A vector that is already in the span adds nothing.
  void add(const Scalar* given) {
    auto vector = tabulate<Scalar>(queue_, n_, [=] WS_KERNEL(Index i) { return given[i]; });
    Scalar* v = vector.data();
    const double before = norm(queue_, v, n_);
    remove_from(v);
    remove_from(v);
    const double after = norm(queue_, v, n_);
    if (after <= 1e-10 * before) return;
    for_each(queue_, n_, [=] WS_KERNEL(Index i) { v[i] /= after; });
    vectors_.push_back(std::move(vector));
  }

  double remove_from(Scalar* x) override {
    double removed = 0;
    for (const Buffer<Scalar>& vector : vectors_) {
      const Scalar* v = vector.data();
      const Scalar share = sum(queue_, n_, [=] WS_KERNEL(Index i) { return v[i] * x[i]; });
      for_each(queue_, n_, [=] WS_KERNEL(Index i) { x[i] -= share * v[i]; });
      removed = std::hypot(removed, share);
    }
    return removed;
  }

 private:
  Queue& queue_;
  Index n_;
  std::vector<Buffer<Scalar>> vectors_;  ///< Orthonormal.
};

}  // namespace

std::unique_ptr<Nullspace> span_nullspace(Queue& queue, const Csr& matrix, const Buffer<Scalar>& vectors) {
  auto basis = std::make_unique<Basis>(queue, matrix.rows);
  for (Count k = 0; k * matrix.rows < vectors.size(); ++k) {
    const Scalar* v = vectors.data() + k * matrix.rows;
    const double ratio =
        product_norm(queue, matrix, v, Terms::signed_values) / product_norm(queue, matrix, v, Terms::sizes);
    if (ratio > kClaimedZero) {
      throw Error(Fault::invalid_input,
                  text("nullspace vector ", k, " (counting from 0) is not in the matrix's null ",
                       "space: ‖Av‖ is ", ratio, " of ‖|A||v|‖"));
    }
    basis->add(v);
  }
  return basis;
}

}  // namespace warmsolve::solvers::WS_DEVICE
