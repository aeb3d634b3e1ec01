#pragma once

#include <memory>

#include "solvers/krylov/progress.hpp"
#include "solvers/precond/preconditioner.hpp"

namespace warmsolve::solvers::WS_DEVICE {

/// A Krylov recurrence for A d = r from d = 0, bound to one matrix and preconditioner. It only queues
/// kernels; solve_column() scales r, repeats the iteration and checks the result.
class Method {
 public:
  virtual ~Method() = default;

  /// Starts on r = scale * residual, and sets progress() to `initial`.
  virtual void start(const Scalar* residual, double scale, const Progress& initial) = 0;

  /// One iteration, which updates progress(). Can be recorded.
  virtual void iterate() = 0;

  /// x = base + d / scale, where a null base is zero.
  virtual void correct(const Scalar* base, double scale, Scalar* x) = 0;

  /// In device memory.
  [[nodiscard]] virtual Progress* progress() const = 0;
};

std::unique_ptr<Method> make_cg(const SetupRequest& request, Preconditioner& preconditioner);

}  // namespace warmsolve::solvers::WS_DEVICE
