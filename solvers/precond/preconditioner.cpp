#include "solvers/precond/preconditioner.hpp"

#include "solvers/text.hpp"

namespace warmsolve::solvers::WS_FIELD {

void require_full_diagonal(Queue& queue, const Operator& matrix, const std::string& name) {
  if (matrix.analysis.info.zero_diagonals == matrix.analysis.empty_rows) return;
  const auto row = find_first(queue, matrix.rows(),
                              [a = matrix.csr.view(), diagonal = matrix.analysis.diagonal.data()] WS_KERNEL(
                                  Index i) { return diagonal[i] == 0 && !a.is_empty(i); });
  throw Error(Fault::unsuitable,
              text("the ", name, " preconditioner divides by the diagonal, which is zero in row ",
                   row.value_or(0), " (counting from 0): use ilu, or the direct method"));
}

void require_hermitian(const Operator& matrix, const std::string& name, const std::string& instead) {
  const Analysis& analysis = matrix.analysis;
  if (analysis.info.hermitian) return;
  const char* needed = kComplex ? "Hermitian" : "symmetric";
  throw Error(Fault::unsuitable,
              text("the matrix is ", analysis.info.symmetric ? "complex symmetric but " : "", "not ", needed,
                   " (", analysis.asymmetry, "), and ", name, " needs a ", needed, " one. Use ", instead,
                   analysis.info.symmetric
                       ? ""
                       : "; or, if only one triangle was stored, give both or mark the file symmetric"));
}

void require_definite_diagonal(const Operator& matrix, const std::string& name, const std::string& instead) {
  const Analysis& analysis = matrix.analysis;
  if (!analysis.is_indefinite()) return;
  const bool mixed = analysis.info.diagonal_sign == DiagonalSign::mixed;
  throw Error(Fault::unsuitable, text(name, " needs a definite matrix, and this one is indefinite: it has ",
                                      mixed ? "both signs" : "a zero", " on its diagonal. Use ", instead));
}

}  // namespace warmsolve::solvers::WS_FIELD
