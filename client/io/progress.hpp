#pragma once

#include <cstdint>
#include <functional>

namespace warmsolve::io {

/// Hears how much of a file has been read or written, and of how much (0 if unknown, as for a pipe).
/// It may throw to abandon the work.
using Progress = std::function<void(std::int64_t done, std::int64_t total)>;

}  // namespace warmsolve::io
