#pragma once

#include <string_view>

namespace warmsolve::io {

/// Reads the bytes as a file, in every way. Aborts unless each reading is an Error or keeps read.hpp's
/// promises. Returns whether any succeeded.
///
/// A zip's checksums would stop every mutation, so input of the form "@@NAME\nBYTES@@NAME\nBYTES" is zipped
/// first.
bool check_readers(std::string_view bytes);

}  // namespace warmsolve::io
