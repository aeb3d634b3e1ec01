#pragma once

#include "solvers/matrix/analysis.hpp"
#include "solvers/matrix/packed.hpp"

namespace warmsolve::solvers::WS_DEVICE {

/// A system's matrix, with its values exact in both forms.
struct Operator {
  Csr csr;  ///< For set-up.
  Analysis analysis;
  Packed packed;  ///< For products.

  Operator(Queue& queue, Csr matrix)
      : csr(std::move(matrix)),
        analysis(analyse(queue, csr)),
        packed(pack(queue, csr, analysis.exact_precision)) {
    analysis.info.packed_bytes = packed.bytes();
  }

  [[nodiscard]] Index rows() const { return csr.rows; }
};

}  // namespace warmsolve::solvers::WS_DEVICE
