#pragma once

#include <string_view>

#include "client/io/arrays.hpp"
#include "client/io/source.hpp"

namespace warmsolve::io {

/// Whether a file that starts so has a Matrix Market banner.
bool is_market(std::string_view start);

/// Reads the source's current member as Matrix Market, on all cores. A stored triangle is mirrored.
Array read_market(Source& source);

}  // namespace warmsolve::io
