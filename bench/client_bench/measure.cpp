#include "bench/client_bench/measure.hpp"

#include <algorithm>
#include <cstdio>
#include <stdexcept>

namespace warmsolve::bench {

double median(std::vector<double> samples) {
  const auto middle = samples.begin() + (std::ssize(samples) - 1) / 2;
  std::ranges::nth_element(samples, middle);
  return *middle;
}

v1::Options multigrid() {
  v1::Options options;
  options.set_pc(v1::PRECONDITIONER_AMG);
  return options;
}

ScopedSession::~ScopedSession() {
  try {
    drop();
  } catch (const Error& error) {
    std::fprintf(stderr, "a session was left behind: %s\n", error.what());
  }
}

v1::SolveReport converged(v1::SolveReport report) {
  if (!report.converged()) throw std::runtime_error("not converged: " + report.message());
  return report;
}

Figures time_solves(const Session& session, Numbers b, MutableNumbers x, int repeat,
                    const SolveSettings& settings) {
  v1::SolveReport report = converged(session.solve(b, x, settings));
  std::vector<double> totals(repeat);
  std::vector<double> solves(repeat);
  for (int i = 0; i < repeat; ++i) {
    report = converged(session.solve(b, x, settings));
    totals[i] = report.timing_ms().total();
    solves[i] = report.timing_ms().solve();
  }
  return {{"total_ms", median(totals)},
          {"solve_ms", median(solves)},
          {"iterations", static_cast<double>(report.iterations())},
          {"method", report.method()},
          {"preconditioner", report.preconditioner()},
          {"block_width", static_cast<double>(report.block_width())},
          {"path", choice_name(report.transfers().path())}};
}

v1::Timing arrival(const Session& session, Numbers b) {
  SolveSettings settings;
  settings.options.set_pc(v1::PRECONDITIONER_NONE);
  settings.options.set_max_iterations(0);
  std::vector<double> x(b.size());
  return session.solve(b, x, settings).timing_ms();
}

}  // namespace warmsolve::bench
