#include "server/events.hpp"

#include "proto/event_log.hpp"

namespace warmsolve::server {
namespace {

void add_setup(v1::EventLog& log, const char* name, double ms) {
  if (ms <= 0) return;
  v1::Event& event = *log.add_events();
  event.set_name(name);
  event.set_count(1);
  event.set_wall_ms(ms);
}

void add_children(v1::EventLog& log, const solvers::Events& rows, int parent, int depth) {
  for (int k = parent + 1; k < std::ssize(rows); ++k) {
    const solvers::EventReport& row = rows[k];
    if (row.parent != parent || row.count == 0) continue;
    v1::Event& event = *log.add_events();
    event.set_name(row.name);
    event.set_depth(depth);
    event.set_fused(row.fused);
    event.set_count(row.count);
    event.set_kernels(row.kernels);
    event.set_wall_ms(row.wall_ms);
    if (row.device_ms) event.set_device_ms(*row.device_ms);
    event.set_flops(row.flops);
    event.set_bytes(row.bytes);
    add_children(log, rows, k, depth + 1);
  }
}

}  // namespace

v1::EventLog log_of(const solvers::SolveReport& report) {
  v1::EventLog log;
  add_setup(log, kAssemblyEvent, report.assembly_ms);
  add_setup(log, kSetUpEvent, report.setup_ms - report.assembly_ms);
  // The solver lists a set-up's parts, where it knows them, under a row that it does not count.
  for (int k = 0; k < std::ssize(report.events); ++k) {
    if (report.events[k].name == kSetUpEvent && report.events[k].count == 0)
      add_children(log, report.events, k, 1);
  }
  add_children(log, report.events, -1, 0);
  return log;
}

}  // namespace warmsolve::server
