#pragma once

#include <string_view>

#include "client/io/contents.hpp"
#include "client/io/matlab_check.hpp"
#include "client/io/source.hpp"

namespace warmsolve::io {

/// Whether this is the header of a MAT file of version 5 to 7.3.
bool is_matlab(std::string_view header);

/// Reads a MAT file: A, b and guess from SuiteSparse's structure `Problem`, or
/// variables of those names, or else the only array.
Contents read_matlab(Source& source);

}  // namespace warmsolve::io
