#pragma once

#include "client/cli/arguments.hpp"
#include "client/cli/outcome.hpp"

// One function a command. None prints its result; each throws Error or io::Error.
namespace warmsolve::cli {

Outcome solve(const Arguments& arguments);
Outcome multiply(const Arguments& arguments);
Outcome upload(const Arguments& arguments);
Outcome update(const Arguments& arguments);
Outcome info(const Arguments& arguments);
Outcome sessions(const Arguments& arguments);
Outcome drop(const Arguments& arguments);
Outcome metrics(const Arguments& arguments);
Outcome status(const Arguments& arguments);
Outcome stop(const Arguments& arguments);
Outcome characterize_machine(const Arguments& arguments);
Outcome generate(const Arguments& arguments);

}  // namespace warmsolve::cli
