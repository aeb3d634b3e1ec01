#pragma once

#include <cstddef>

#include "client/io/source.hpp"

namespace warmsolve::io {

inline constexpr std::size_t kMatlabHeaderBytes = 128;

/// Reads a MAT file to its end. Throws if a variable is cut short or fails its checksum, which matio lets
/// pass. Returns the bytes that it unpacks to, or SIZE_MAX for version 7.3, which is left to HDF5.
std::size_t check_matlab_variables(Source& source);

}  // namespace warmsolve::io
