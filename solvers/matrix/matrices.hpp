#pragma once

#include <memory>
#include <optional>
#include <string>

#include "solvers/matrix/operator.hpp"

namespace warmsolve::solvers::WS_FIELD {

/// A system's matrix, and the one that its preconditioners are built from. They never change: new values make
/// new ones beside them.
struct Matrices {
  std::shared_ptr<const Operator> system;
  std::shared_ptr<const Csr> second;  ///< As the user gave it. Null if they gave none.
  /// The system's own, or the second with the same rows fixed as the system's: methods leave exactly those
  /// out.
  std::shared_ptr<const Operator> preconditioning;
};

/// `before` is empty or has the same patterns, and supplies a matrix that is absent.
Matrices make_matrices(Queue& queue, ScalarType type, std::optional<Csr> system, std::optional<Csr> second,
                       const Matrices& before = {});

/// As for two analyses.
std::string change_of_kind(Queue& queue, const Matrices& before, const Matrices& after);

/// Whether every entry of a square matrix equals its mirror image, or that one's conjugate, with no tolerance
/// and no row left out.
bool equals_its_mirror(Queue& queue, const Operator& matrix, bool conjugated);

/// Calls `action`, and makes an Error that is a fault of the input say that it is about the second matrix.
template <class Action>
auto about_second_matrix(Action action) {
  try {
    return action();
  } catch (const Error& error) {
    if (error.fault() != Fault::invalid_input && error.fault() != Fault::unsuitable) throw;
    throw Error(error.fault(), std::string("in the preconditioning matrix: ") + error.what());
  }
}

}  // namespace warmsolve::solvers::WS_FIELD
