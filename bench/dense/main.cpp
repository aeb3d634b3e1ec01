// Times a dense product or solve through the daemon, with the vectors in shared memory, and prints its
// figures as a JSON object. It fails if the result is wrong.

#include <cmath>
#include <iostream>
#include <nlohmann/json.hpp>

#include "bench/client_bench/measure.hpp"
#include "bench/dense/model.hpp"

namespace warmsolve::bench {
namespace {

/// ‖y - A x‖ / ‖y‖ for the last of the vectors.
template <class T>
double relative_gap(const DenseTask& task, const Vector<T>& a, const Vector<T>& xs, const Vector<T>& ys) {
  const T* x = xs.end() - task.inputs();
  const T* y = ys.end() - task.outputs();
  const bool transposed = task.transposed();
  std::vector<double> product(task.outputs());
  for (std::int64_t j = 0; j < task.columns; ++j) {
    for (std::int64_t i = 0; i < task.rows; ++i)
      product[transposed ? j : i] += double{a[j * task.rows + i]} * x[transposed ? i : j];
  }
  double gap = 0;
  double size = 0;
  for (std::size_t i = 0; i < product.size(); ++i) {
    gap += std::pow(y[i] - product[i], 2);
    size += std::pow(y[i], 2);
  }
  return std::sqrt(gap / size);
}

template <class T>
nlohmann::json measure(const Client& client, const DenseTask& task) {
  Vector<T> a = client.allocate<T>(task.rows * task.columns);
  const bool definite = task.work == "cholesky";
  for (std::int64_t j = 0; j < task.columns; ++j) {
    for (std::int64_t i = 0; i < task.rows; ++i)
      a[j * task.rows + i] = static_cast<T>(entry(definite, task.rows, i, j));
  }
  Vector<T> in = client.allocate<T>(task.inputs() * task.vectors);
  Vector<T> out = client.allocate<T>(task.outputs() * task.vectors);
  for (std::int64_t k = 0; k < std::ssize(in); ++k) in[k] = static_cast<T>(given(k));

  const ScopedSession session(client, view_dense(task.rows, task.columns, a));
  SolveSettings settings;
  if (task.transposed()) settings.options.set_transpose(true);
  const auto run = [&] {
    return task.solves() ? converged(session.solve(in, out)) : session.multiply(in, out, settings);
  };
  const v1::SolveReport first = run();
  if (task.solves() && first.factors() != task.work)
    throw std::runtime_error("the factors are " + first.factors());
  std::vector<double> totals;
  std::vector<double> solves;
  std::vector<double> on_device;
  for (int k = 0; k < task.repeat; ++k) {
    const v1::Timing timing = run().timing_ms();
    totals.push_back(timing.total());
    solves.push_back(timing.solve());
    on_device.push_back(timing.has_solve_device() ? timing.solve_device() : timing.solve());
  }
  const double gap = task.solves() ? relative_gap(task, a, out, in) : relative_gap(task, a, in, out);
  if (!(gap <= (task.single() ? 1e-5 : 1.1e-8)))
    throw std::runtime_error("the result is off by " + std::to_string(gap));
  return {{"total_ms", median(totals)},
          {"solve_ms", median(solves)},
          {"device_ms", median(on_device)},
          {"setup_ms", first.timing_ms().setup()},
          {"gap", gap},
          {"streamed_bytes", session.describe().matrix().streamed_bytes()}};
}

}  // namespace
}  // namespace warmsolve::bench

int main(int argc, char** argv) {
  using warmsolve::bench::measure;
  try {
    if (argc != 7) throw std::runtime_error("usage: dense_bench ADDRESS WORK ROWS COLUMNS VECTORS REPEAT");
    const warmsolve::Client client({.address = argv[1], .start_daemon = false});
    const warmsolve::bench::DenseTask task({argv + 2, argv + argc});
    std::cout << (task.single() ? measure<float>(client, task) : measure<double>(client, task)) << '\n';
    return 0;
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
