#pragma once

#include <memory>
#include <string>
#include <variant>

#include "solvers/matrix/nullspace.hpp"
#include "solvers/matrix/operator.hpp"
#include "solvers/options.hpp"
#include "solvers/precond/hints.hpp"
#include "solvers/report.hpp"

namespace warmsolve::solvers::WS_DEVICE {

// A method computes z = M⁻¹r in three steps, so that the first and the last fuse into its own kernels:
//
//   port.put(i, r_i)       in the kernel that makes r; for a pointwise port it returns r_i z_i
//   apply(&dot)            the rest of the work, which leaves r·z in dot; nothing for a pointwise port
//   port.get(i, r + i)     z_i, in the kernel that uses it
//
// M is positive definite even where A is negative definite, and may differ from its textbook form by a
// factor.

struct IdentityPort {
  static constexpr bool kPointwise = true;
  WS_KERNEL double put(Index /*i*/, Scalar r) const { return r * r; }
  WS_KERNEL Scalar get(Index /*i*/, const Scalar* r) const { return *r; }
};

struct DiagonalPort {
  static constexpr bool kPointwise = true;
  const Scalar* weights;

  WS_KERNEL double put(Index i, Scalar r) const { return r * (weights[i] * r); }
  WS_KERNEL Scalar get(Index i, const Scalar* r) const { return weights[i] * *r; }
};

/// M⁻¹ = S C S, where S is diagonal and apply() computes out = C in, in the type Work.
template <class Work>
struct StagedPort {
  static constexpr bool kPointwise = false;
  const Work* scale;
  Work* in;
  const Work* out;

  WS_KERNEL double put(Index i, Scalar r) const {
    in[i] = static_cast<Work>(scale[i] * r);
    return 0;
  }
  WS_KERNEL Scalar get(Index i, const Scalar* /*r*/) const { return static_cast<Scalar>(scale[i]) * out[i]; }
};

using Port = std::variant<IdentityPort, DiagonalPort, StagedPort<float>, StagedPort<Scalar>>;

class Preconditioner {
 public:
  virtual ~Preconditioner() = default;

  [[nodiscard]] virtual Port port() const = 0;

  /// Can be recorded.
  virtual void apply(double* /*dot*/) {}

  /// Adds what is particular to it.
  virtual void describe(PreconditionerInfo& /*info*/) const {}
};

struct SetupRequest {
  Queue& queue;
  const Operator& matrix;
  const Hints& hints;
  const SolveOptions& options;
  Nullspace* nullspace;  ///< Null if the matrix is not known to be singular.
};

/// Each throws Error if it does not suit the matrix.
std::unique_ptr<Preconditioner> make_identity(const SetupRequest& request);
std::unique_ptr<Preconditioner> make_jacobi(const SetupRequest& request);
std::unique_ptr<Preconditioner> make_amg(const SetupRequest& request);

/// Throws Error, naming the row, if the diagonal holds a zero in a row that is not empty.
void require_full_diagonal(Queue& queue, const Operator& matrix, const std::string& name);

}  // namespace warmsolve::solvers::WS_DEVICE
