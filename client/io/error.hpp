#pragma once

#include <fmt/core.h>

#include <stdexcept>
#include <string_view>
#include <utility>

namespace warmsolve::io {

/// A file that cannot be read or written. The text is for users: the file, the place in it, and the cause.
class Error : public std::runtime_error {
 public:
  template <class... Arguments>
  Error(std::string_view place, fmt::format_string<Arguments...> cause, Arguments&&... arguments)
      : std::runtime_error(fmt::format("{}: {}", place.empty() ? "\"\"" : place,
                                       fmt::format(cause, std::forward<Arguments>(arguments)...))) {}
};

}  // namespace warmsolve::io
