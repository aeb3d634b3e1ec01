#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string>

#include "client/cli/characterize/results.hpp"

namespace warmsolve::cli::characterize {

/// For a terminal, in whole lines.
std::string as_text(const Results& results);

/// One page that needs no script and no other file.
std::string as_html(const Results& results);

nlohmann::ordered_json as_json(const Results& results);

}  // namespace warmsolve::cli::characterize
