#pragma once

#include <string>
#include <string_view>

#include "client/cli/characterize/document.hpp"

namespace warmsolve::cli::characterize {

/// Text that stays text in an element or a quoted attribute of HTML or SVG.
std::string escaped(std::string_view text);

/// An <svg> element. The page's style sheet colours it, by the classes c0 to c2, dashed, grid, axis and
/// label.
std::string as_svg(const Chart& chart, std::string_view title);

}  // namespace warmsolve::cli::characterize
