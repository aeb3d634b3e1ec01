#pragma once

#include <string>

#include "server/sessions.hpp"
#include "solvers/device.hpp"
#include "warmsolve/v1/warmsolve.pb.h"

// Between the protocol's messages and the solver library's types.
namespace warmsolve::server {

/// The options have been validated.
solvers::SolveOptions to_solver(const v1::Options& options);

/// Throws an Error for an enum's value that is unknown.
solvers::MatrixShape to_solver(const v1::Shape& shape);

v1::ScalarType to_wire(solvers::ScalarType type);

/// Fills in all that the solver knows. No column may have been cancelled.
void to_wire(const solvers::SolveReport& report, v1::SolveReport& message);

v1::SessionInfo to_wire(const Session& session, const std::string& device);
v1::DeviceInfo to_wire(const solvers::DeviceInfo& info);

}  // namespace warmsolve::server
