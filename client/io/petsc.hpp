#pragma once

#include <string_view>

#include "client/io/contents.hpp"
#include "client/io/petsc_scalar.hpp"
#include "client/io/source.hpp"

namespace warmsolve::io {

/// Whether eight bytes start one of PETSc's objects, with 32- or 64-bit indices.
bool is_petsc(std::string_view start);

/// Reads the source's current member as PETSc's binary viewer wrote it. The first matrix is the system's. The
/// first vector, or dense matrix after it, is its right-hand side, and a vector that follows them is its
/// guess. Without a matrix, each vector is a column.
Contents read_petsc(Source& source, PetscScalar scalar);

}  // namespace warmsolve::io
