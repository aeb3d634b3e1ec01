#pragma once

#include <algorithm>
#include <chrono>
#include <map>
#include <string>
#include <variant>
#include <vector>

#include "client/client.hpp"

// What the measurements share.
namespace warmsolve::bench {

using Figures = std::map<std::string, std::variant<double, std::string>>;

double median(std::vector<double> samples);

template <class Work>
double elapsed_ms(Work work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start).count();
}

template <Element T>
Vector<T> in_shared_memory(const Client& client, const std::vector<T>& array) {
  Vector<T> copy = client.allocate<T>(array.size());
  std::ranges::copy(array, copy.begin());
  return copy;
}

/// For iterations that can be compared: left to itself, `auto` may take factors.
v1::Options multigrid();

/// A session that is dropped at the end of its scope.
class ScopedSession : public Session {
 public:
  ScopedSession(const Client& client, const SystemView& system, const UploadSettings& settings = {})
      : Session(client.upload(system, settings)) {}
  ScopedSession(const ScopedSession&) = delete;
  ScopedSession& operator=(const ScopedSession&) = delete;
  ~ScopedSession();
};

/// Throws for a report of failure.
v1::SolveReport converged(v1::SolveReport report);

/// What the last of `repeat` warm solves used, and the medians of their times.
Figures time_solves(const Session& session, Numbers b, MutableNumbers x, int repeat,
                    const SolveSettings& settings = {});

/// The daemon's clocks for a new session's upload and assembly. Only a solve reports them, so this makes one
/// with no preconditioner and no iterations.
v1::Timing arrival(const Session& session, Numbers b);

}  // namespace warmsolve::bench
