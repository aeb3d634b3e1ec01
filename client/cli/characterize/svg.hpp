#pragma once

#include <string>
#include <string_view>

#include "client/cli/characterize/document.hpp"

namespace warmsolve::cli::characterize {

/// Text that stays text in an element or a quoted attribute of HTML or SVG.
std::string escaped(std::string_view text);

/// An <svg> element. The page's style sheet gives it its colours and strokes.
std::string as_svg(const Chart& chart, std::string_view title);

}  // namespace warmsolve::cli::characterize
