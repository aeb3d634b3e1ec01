// The ways by which vectors and matrices reach the daemon.

#include "bench/client_bench/works.hpp"

namespace warmsolve::bench {
namespace {

constexpr int kUploads = 3;

/// The client's clock includes the assembly, and the daemon's `upload` does not.
Figures time_uploads(const Run& run, const SystemView& system, v1::Path path) {
  std::vector<double> totals;
  std::vector<double> uploads;
  for (int i = 0; i < kUploads; ++i) {
    std::optional<ScopedSession> session;
    totals.push_back(elapsed_ms([&] { session.emplace(run.client, system, UploadSettings{.path = path}); }));
    uploads.push_back(arrival(*session, run.problem.rhs).upload());
  }
  const std::size_t bytes =
      system.row_indices.size() + system.column_indices.size() + system.values.bytes().size();
  return {{"upload_total_ms", median(totals)},
          {"upload_ms", median(uploads)},
          {"matrix_bytes", static_cast<double>(bytes)}};
}

/// Leaves the solution in x, unchecked.
Figures time_path(const Run& run, const SystemView& system, Numbers b, MutableNumbers x, v1::Path path) {
  Figures figures = time_uploads(run, system, path);
  const ScopedSession session(run.client, system, {.path = path});
  figures.merge(time_solves(session, b, x, run.repeat, {.path = path}));
  return figures;
}

Figures time_shared_indices(const Run& run, Numbers values, Numbers b, MutableNumbers x) {
  const Vector offsets = in_shared_memory(run.client, run.problem.offsets);
  const Vector columns = in_shared_memory(run.client, run.problem.columns);
  const std::int64_t rows = std::ssize(b);
  return time_path(run, view_matrix(v1::LAYOUT_CSR, rows, rows, offsets, columns, values), b, x,
                   v1::PATH_AUTO);
}

Figures time_ordinary_arrays(const Run& run, v1::Path path) {
  std::vector<double> x(run.problem.rows());
  Figures figures = time_path(run, run.problem.view(), run.problem.rhs, x, path);
  figures["residual"] = run.problem.check(run.problem.rhs, x);
  return figures;
}

DeviceVector<double> on_device(const Client& client, const std::vector<double>& array) {
  DeviceVector copy = client.allocate_on_device(array.size());
  copy.copy_from(array);
  return copy;
}

}  // namespace

Figures by_device_buffers(const Run& run) {
  const Problem& problem = run.problem;
  DeviceVector x = run.client.allocate_on_device(problem.rows());
  Figures figures =
      time_shared_indices(run, on_device(run.client, problem.values), on_device(run.client, problem.rhs), x);
  std::vector<double> solution(problem.rows());
  x.copy_to(solution);
  figures["residual"] = problem.check(problem.rhs, solution);
  return figures;
}

Figures by_shared_memory(const Run& run) {
  const Vector values = in_shared_memory(run.client, run.problem.values);
  const Vector b = in_shared_memory(run.client, run.problem.rhs);
  Vector x = run.client.allocate(b.size());
  Figures figures = time_shared_indices(run, values, b, x);
  figures["residual"] = run.problem.check(b, x);
  return figures;
}

Figures by_ordinary_arrays(const Run& run) {
  return time_ordinary_arrays(run, v1::PATH_AUTO);
}

Figures by_stream(const Run& run) {
  return time_ordinary_arrays(run, v1::PATH_STREAM);
}

}  // namespace warmsolve::bench
