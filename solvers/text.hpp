#pragma once

#include <sstream>
#include <string>

namespace warmsolve::solvers {

/// Joins the parts of a message.
template <class... Parts>
std::string text(const Parts&... parts) {
  std::ostringstream joined;
  (joined << ... << parts);
  return joined.str();
}

}  // namespace warmsolve::solvers
