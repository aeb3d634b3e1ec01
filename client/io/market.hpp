#pragma once

#include "client/io/arrays.hpp"
#include "client/io/source.hpp"

namespace warmsolve::io {

/// Reads the source's current member as Matrix Market, on all cores. A stored triangle is mirrored.
Array read_market(Source& source);

}  // namespace warmsolve::io
