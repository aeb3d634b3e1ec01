#pragma once

#include "solvers/matrix/analysis.hpp"
#include "solvers/matrix/dense_product.hpp"
#include "solvers/matrix/packed.hpp"

namespace warmsolve::solvers::WS_FIELD {

inline Csr measured(Queue& queue, Csr matrix) {
  if (matrix.longest_row == 0) measure_rows(queue, matrix);
  return matrix;
}

/// A system's matrix, with its values exact in both forms.
struct Operator {
  Csr csr;  ///< For set-up, in double precision whatever the system's type.
  Analysis analysis;
  Packed packed;                              ///< For products.
  std::shared_ptr<const DenseProduct> dense;  ///< If this is set, nothing is packed.

  /// `slicing` is empty, or that of a matrix with the same pattern.
  Operator(Queue& queue, Csr matrix, ScalarType type, Slicing slicing = {})
      : csr(measured(queue, std::move(matrix))),
        analysis(analyse(queue, csr, type, nullptr)),
        packed(pack(queue, csr, analysis.exact_precision, {}, slicing)) {
    analysis.info.packed_bytes = analysis.info.resident_bytes = sum_of_ranks(queue, packed.bytes());
  }

  /// One that stands in for `system` in set-ups. It is not packed, and only rows that are fixed there count
  /// as fixed.
  Operator(Queue& queue, Csr matrix, const Operator& system)
      : csr(measured(queue, std::move(matrix))),
        analysis(analyse(queue, csr, system.analysis.info.scalar_type, system.analysis.fixed.data())) {}

  /// A dense one: see make_dense_operator().
  Operator(Queue& queue, Csr sketch, ScalarType type, std::shared_ptr<const DenseProduct> product)
      : csr(std::move(sketch)), analysis(analyse(queue, csr, type, nullptr)), dense(std::move(product)) {}

  /// ‖|A||x|‖: the scale of a product's rounding error.
  template <class Work>
  [[nodiscard]] double size_of_terms(Queue& queue, const Work* x) const {
    if (dense) return norm(queue, dense->times(x, Terms::sizes), rows());
    return product_norm(queue, csr, x, Terms::sizes);
  }

  /// For pack(): this matrix's slicing if the other shares its pattern, and otherwise an empty one.
  [[nodiscard]] Slicing slicing_for(const Pattern& other) const {
    const bool shares =
        other.offsets.data() == csr.offsets.data() && other.indices.data() == csr.indices.data();
    return shares && other.height * other.width == 1 && !other.halo ? packed.slicing() : Slicing{};
  }

  /// This rank's.
  [[nodiscard]] Index rows() const { return csr.rows; }
  [[nodiscard]] Index all_rows() const { return static_cast<Index>(analysis.info.rows); }
  [[nodiscard]] bool single() const { return is_single(analysis.info.scalar_type); }
};

}  // namespace warmsolve::solvers::WS_FIELD
