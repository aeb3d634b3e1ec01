#pragma once

#include "solvers/report.hpp"
#include "warmsolve/v1/metrics.pb.h"

namespace warmsolve::server {

/// The report's set-up and its events, each followed by those inside it. Events that never ran are left out.
v1::EventLog log_of(const solvers::SolveReport& report);

}  // namespace warmsolve::server
