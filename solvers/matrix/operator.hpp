#pragma once

#include "solvers/matrix/analysis.hpp"
#include "solvers/matrix/packed.hpp"

namespace warmsolve::solvers::WS_FIELD {

/// A system's matrix, with its values exact in both forms.
struct Operator {
  Csr csr;  ///< For set-up, in double precision whatever the system's type.
  Analysis analysis;
  Packed packed;  ///< For products.

  /// `slicing` is empty, or that of a matrix with the same pattern. analyse() explains `fixable`.
  Operator(Queue& queue, Csr matrix, ScalarType type, Slicing slicing = {},
           const std::uint8_t* fixable = nullptr)
      : csr(std::move(matrix)),
        analysis(analyse(queue, csr, type, fixable)),
        packed(pack(queue, csr, analysis.exact_precision, {}, slicing)) {
    analysis.info.packed_bytes = packed.bytes();
  }

  [[nodiscard]] Index rows() const { return csr.rows; }
  [[nodiscard]] bool single() const { return is_single(analysis.info.scalar_type); }
};

}  // namespace warmsolve::solvers::WS_FIELD
