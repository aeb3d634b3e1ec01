#pragma once

#include "warmsolve/v1/warmsolve.pb.h"

// The event log of a reply, which both ends add to.
namespace warmsolve {

/// The events of a request's set-up, which come from its times.
inline constexpr const char* kAssemblyEvent = "MatAssembly";
inline constexpr const char* kSetUpEvent = "PCSetUp";

/// Adds the log of a request's next part.
void append_log(v1::EventLog& whole, const v1::EventLog& part);

/// If the report has a log, brings the log's copies and its verdict in line with the report's transfers and
/// times. Call it again when those change.
void conclude_log(v1::SolveReport& report);

}  // namespace warmsolve
