#pragma once

#include "solvers/matrix/packed.hpp"

namespace warmsolve::solvers::WS_FIELD {

/// weight * vector, where a null vector is zero.
template <class Work>
struct Term {
  const Work* vector = nullptr;
  RealOf<Work> weight = 1;

  WS_KERNEL Work operator[](Index i) const { return vector != nullptr ? weight * vector[i] : 0; }
};

/// y = M x + v + u, in one kernel that can be recorded: the step that preconditioners are made of. Given
/// `dot`, it also leaves there the real part of y's product with v's vector. Work is Narrow or Scalar.
template <class Work>
void combine(Queue& queue, Work* y, const Packed& m, Term<Work> x, Term<Work> v = {}, Term<Work> u = {},
             double* dot = nullptr);

}  // namespace warmsolve::solvers::WS_FIELD
