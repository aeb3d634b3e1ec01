#pragma once

#include "solvers/matrix/csr.hpp"

namespace warmsolve::solvers::WS_FIELD {

/// Replaces each stored value by change(i, j, value), where i and j count unknowns, not blocks.
template <class Change>
void change_values(Queue& queue, Csr& matrix, Change change) {
  for_each_team(queue, matrix.rows, matrix.row_team(4.0 / (matrix.height * matrix.width)),
                [=, a = matrix.view()] WS_KERNEL(Index node, const Team& team) {
                  const int area = a.height * a.width;
                  for (Index k = team.lane; k < a.length(node) * area; k += team.size) {
                    const Index entry = a.begin(node) + (area == 1 ? k : k / area);
                    const int within = area == 1 ? 0 : k % area;
                    Scalar& value = a.block(entry)[within];
                    value = change(node * a.height + within / a.width,
                                   a.indices[entry] * a.width + within % a.width, value);
                  }
                });
}

/// The value in row i and column j, counted in unknowns. Zero where none is stored.
WS_KERNEL inline Scalar value_at(const CsrView& a, Index i, Index j) {
  const Index entry = a.find(i / a.height, j / a.width);
  return entry < 0 ? 0 : a.block(entry)[i % a.height * a.width + j % a.width];
}

/// value / |value|, and 1 for zero.
WS_KERNEL inline Scalar phase_of(Scalar value) {
  return value == 0 ? 1 : value / magnitude(value);
}

}  // namespace warmsolve::solvers::WS_FIELD
