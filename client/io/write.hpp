#pragma once

#include <complex>
#include <cstdint>
#include <filesystem>
#include <span>
#include <variant>

#include "client/io/arrays.hpp"
#include "client/io/error.hpp"
#include "client/io/progress.hpp"

// The format follows the path's ending. Values read back exactly, and a file appears whole or not at all.
namespace warmsolve::io {

using TypedView = std::variant<std::span<const double>, std::span<const float>,
                               std::span<const std::complex<double>>, std::span<const std::complex<float>>>;

/// As .mtx or .npy. `values` holds the columns one after another; a single one is a 1-D NumPy array.
void write_block(const std::filesystem::path& path, TypedView values, std::int64_t columns,
                 const Progress& progress = {});

/// As .mtx or .npz.
void write_matrix(const std::filesystem::path& path, const SparseMatrix& matrix,
                  const Progress& progress = {});

/// These throw now, before long work, what writing would throw for a wrong ending or an unwritable place.
void check_block_path(const std::filesystem::path& path);
void check_matrix_path(const std::filesystem::path& path);

}  // namespace warmsolve::io
