#pragma once

#include "solvers/matrix/analysis.hpp"
#include "solvers/matrix/packed.hpp"

namespace warmsolve::solvers::WS_FIELD {

/// A system's matrix, with its values exact in both forms.
struct Operator {
  Csr csr;  ///< For set-up, in double precision whatever the system's type.
  Analysis analysis;
  Packed packed;  ///< For products.

  Operator(Queue& queue, Csr matrix, ScalarType type)
      : csr(std::move(matrix)),
        analysis(analyse(queue, csr, type)),
        packed(pack(queue, csr, analysis.exact_precision)) {
    analysis.info.packed_bytes = packed.bytes();
  }

  [[nodiscard]] Index rows() const { return csr.rows; }
  [[nodiscard]] bool single() const { return is_single(analysis.info.scalar_type); }
};

}  // namespace warmsolve::solvers::WS_FIELD
