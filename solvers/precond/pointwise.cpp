// The preconditioners that need no kernel of their own: none, and Jacobi.

#include "solvers/precond/preconditioner.hpp"
#include "solvers/text.hpp"

namespace warmsolve::solvers::WS_DEVICE {
namespace {

class Identity final : public Preconditioner {
 public:
  [[nodiscard]] Port port() const override { return IdentityPort{}; }
};

class Jacobi final : public Preconditioner {
 public:
  explicit Jacobi(Buffer<Scalar> weights) : weights_(std::move(weights)) {}
  [[nodiscard]] Port port() const override { return DiagonalPort{weights_.data()}; }

 private:
  Buffer<Scalar> weights_;
};

}  // namespace

void require_full_diagonal(Queue& queue, const Operator& matrix, const std::string& name) {
  if (matrix.analysis.info.zero_diagonals == matrix.analysis.empty_rows) return;
  const auto row =
      find_first(queue, matrix.rows(),
                 [a = matrix.csr.view(), diagonal = matrix.analysis.diagonal.data()] WS_KERNEL(Index i) {
                   for (Index e = a.begin(i); e < a.end(i) && diagonal[i] == 0; ++e) {
                     if (a.values[e] != 0) return true;
                   }
                   return false;
                 });
  throw Error(Fault::unsuitable,
              text("the ", name, " preconditioner divides by the diagonal, which is zero in row ",
                   row.value_or(0), " (counting from 0)"));
}

std::unique_ptr<Preconditioner> make_identity(const SetupRequest& /*request*/) {
  return std::make_unique<Identity>();
}

std::unique_ptr<Preconditioner> make_jacobi(const SetupRequest& request) {
  require_full_diagonal(request.queue, request.matrix, "jacobi");
  const Scalar* diagonal = request.matrix.analysis.diagonal.data();
  return std::make_unique<Jacobi>(
      tabulate<Scalar>(request.queue, request.matrix.rows(),
                       [=] WS_KERNEL(Index i) { return diagonal[i] == 0 ? 0 : 1 / std::abs(diagonal[i]); }));
}

}  // namespace warmsolve::solvers::WS_DEVICE
