#pragma once

#include <filesystem>
#include <optional>

#include "client/io/arrays.hpp"
#include "client/io/error.hpp"
#include "client/io/petsc_scalar.hpp"
#include "client/io/progress.hpp"

// A file's format and compression are told by its contents, so any name, or a pipe, will do. What is
// returned has finite values and indices in range; anything else is an Error.
namespace warmsolve::io {

struct SystemFile {
  SparseMatrix matrix;
  std::optional<DenseBlock> rhs;     ///< From a SuiteSparse archive, a MAT file or a PETSc binary file.
  std::optional<DenseMatrix> dense;  ///< From read_operator(), in place of `matrix`.
};

SystemFile read_system(const std::filesystem::path& path, const Progress& progress = {},
                       PetscScalar scalar = PetscScalar::unstated);

/// The same, but a dense array stays dense.
SystemFile read_operator(const std::filesystem::path& path, const Progress& progress = {},
                         PetscScalar scalar = PetscScalar::unstated);

/// Vectors, which may also be plain columns of text. A system's file gives its right-hand side.
DenseBlock read_block(const std::filesystem::path& path, const Progress& progress = {},
                      PetscScalar scalar = PetscScalar::unstated);

/// The same, but a system's file gives its initial guess.
DenseBlock read_guess(const std::filesystem::path& path, const Progress& progress = {},
                      PetscScalar scalar = PetscScalar::unstated);

}  // namespace warmsolve::io
