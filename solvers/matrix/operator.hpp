#pragma once

#include "solvers/matrix/analysis.hpp"
#include "solvers/matrix/packed.hpp"

namespace warmsolve::solvers::WS_FIELD {

/// A system's matrix, with its values exact in both forms.
struct Operator {
  Csr csr;  ///< For set-up, in double precision whatever the system's type.
  Analysis analysis;
  Packed packed;  ///< For products.

  /// `slicing` is empty, or that of a matrix with the same pattern.
  Operator(Queue& queue, Csr matrix, ScalarType type, Slicing slicing = {})
      : csr(std::move(matrix)),
        analysis(analyse(queue, csr, type, nullptr)),
        packed(pack(queue, csr, analysis.exact_precision, {}, slicing)) {
    analysis.info.packed_bytes = analysis.info.resident_bytes = packed.bytes();
  }

  /// One that stands in for `system` in set-ups. It is not packed, and only rows that are fixed there count
  /// as fixed.
  Operator(Queue& queue, Csr matrix, const Operator& system)
      : csr(std::move(matrix)),
        analysis(analyse(queue, csr, system.analysis.info.scalar_type, system.analysis.fixed.data())) {}

  [[nodiscard]] Index rows() const { return csr.rows; }
  [[nodiscard]] bool single() const { return is_single(analysis.info.scalar_type); }
};

}  // namespace warmsolve::solvers::WS_FIELD
