#pragma once

#include <memory>

#include "solvers/matrix/analysis.hpp"

namespace warmsolve::solvers::WS_FIELD {

/// The vectors that a matrix maps to zero. Only for a Hermitian one are they also what its range lacks.
class Nullspace {
 public:
  virtual ~Nullspace() = default;

  /// Takes from x its orthogonal projection on the null space. Can be recorded.
  virtual void remove_from(Scalar* x) = 0;
  virtual void remove_from(Narrow* x) = 0;

  /// The norm of what the last remove_from() took.
  virtual double removed_norm() = 0;

  /// How far the matrix is from mapping it to zero, relative to the size of the matrix's entries.
  [[nodiscard]] virtual double defect() const = 0;

  /// A positive number that differs, but for chance, between the null spaces of two sets of values.
  [[nodiscard]] virtual double fingerprint() const = 0;
};

/// The constants on each connected part whose rows all sum to zero, within `tolerance` of the sum of their
/// sizes. Null if there is no such part. `parts` comes empty or from a matrix with the same entries that are
/// not zero, and is filled in if it is needed.
std::unique_ptr<Nullspace> find_constant_nullspace(Queue& queue, const Csr& matrix, const Analysis& analysis,
                                                   double tolerance, SharedBuffer<Index>& parts);

/// The span of vectors that lie one after another. Throws Error if the matrix does not map one to zero.
std::unique_ptr<Nullspace> span_nullspace(Queue& queue, const Csr& matrix,
                                          const SharedBuffer<Scalar>& vectors);

/// How nearly zero a product must be where the user says that it is zero: files hold rounded values.
inline constexpr double kClaimedZero = 1e-5;

}  // namespace warmsolve::solvers::WS_FIELD
