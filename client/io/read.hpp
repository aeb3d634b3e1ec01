#pragma once

#include <filesystem>
#include <optional>

#include "client/io/arrays.hpp"
#include "client/io/error.hpp"
#include "client/io/progress.hpp"

// A file's format and compression are told by its contents, so any name, or a pipe, will do. What is
// returned has finite values and indices in range; anything else is an Error.
namespace warmsolve::io {

struct SystemFile {
  SparseMatrix matrix;
  std::optional<DenseBlock> rhs;     ///< A SuiteSparse archive's NAME_b.mtx.
  std::optional<DenseMatrix> dense;  ///< From read_operator(), in place of `matrix`.
};

SystemFile read_system(const std::filesystem::path& path, const Progress& progress = {});

/// The same, but a dense array stays dense.
SystemFile read_operator(const std::filesystem::path& path, const Progress& progress = {});

DenseBlock read_block(const std::filesystem::path& path, const Progress& progress = {});

}  // namespace warmsolve::io
