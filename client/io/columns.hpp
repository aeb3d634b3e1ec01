#pragma once

#include "client/io/arrays.hpp"
#include "client/io/source.hpp"

namespace warmsolve::io {

/// Reads the source's current member as columns of text, as NumPy, pandas or a spreadsheet saves them. The
/// delimiter and the decimal mark are told from the numbers; where they cannot be, that is an Error.
DenseBlock read_columns(Source& source);

}  // namespace warmsolve::io
