#pragma once

namespace warmsolve::testing {

/// Under a sanitizer the daemon is many times slower and larger. The plain build checks speed and sheer size.
#if defined(__SANITIZE_THREAD__) || defined(__SANITIZE_ADDRESS__)
inline constexpr bool kSanitized = true;
#else
inline constexpr bool kSanitized = false;
#endif

}  // namespace warmsolve::testing
