#pragma once

#include <string>

#include "client/cli/outcome.hpp"

// Solves and products as people read them.
namespace warmsolve::cli {

/// Such as "icc (natural order, shift 0.25)".
std::string preconditioner_name(const std::string& name, const std::string& ordering, double shift);

std::string describe(const Solved& solved);
std::string describe(const Multiplied& product);

}  // namespace warmsolve::cli
