#pragma once

#include <cstddef>

#include "client/io/source.hpp"

namespace warmsolve::io {

inline constexpr std::size_t kMatlabHeaderBytes = 128;

/// Reads a MAT file to its end. Throws if a variable is cut short or fails its checksum, which matio lets
/// pass. Version 7.3 is left to HDF5.
void check_matlab_variables(Source& source);

}  // namespace warmsolve::io
