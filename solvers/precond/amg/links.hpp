#pragma once

#include <cstdint>

#include "solvers/matrix/csr.hpp"
#include "solvers/precond/preconditioner.hpp"

namespace warmsolve::solvers::WS_FIELD {

/// In a system of coupled equations, the quantity that an unknown stands for: a velocity, say, or the
/// temperature. What couples two fields can be of any size and sign, and says nothing of smoothness.
using Field = std::uint8_t;

/// The number of fields that take turns in the numbering, if each has a diffusion-like operator of its own.
/// Otherwise 1.
int count_fields(const SetupRequest& request);

inline constexpr Index kNoLink = -1;

struct Links {
  Pattern pattern;  ///< The matrix's, made symmetric if a link that is not zero lacked its mirror image.
  /// For each entry (i, j) that lies within one field, the entry (j, i). For the others, and for zeros that
  /// have no such entry, kNoLink.
  SharedBuffer<Index> mirror;
};

/// Puts the matrix on the links' pattern. They are found first, unless they come from other values on the
/// matrix's pattern. `field` is null if there is only one.
void pair_links(Queue& queue, Csr& matrix, const Field* field, Links& links);

}  // namespace warmsolve::solvers::WS_FIELD
