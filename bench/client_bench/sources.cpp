// Many right-hand sides from one caller: all at once, or one time step after another.

#include <cmath>
#include <numbers>

#include "bench/client_bench/works.hpp"

namespace warmsolve::bench {
namespace {

constexpr std::size_t kColumns = 32;
constexpr double kStepsInCircle = 500;

void fill_source(std::span<double> b, int step) {
  const auto side = static_cast<std::size_t>(std::lround(std::sqrt(b.size())));
  const double angle = 2 * std::numbers::pi * step / kStepsInCircle;
  const auto position = [&](std::size_t i) { return (i + 1.0) / (side + 1.0); };
  for (std::size_t node = 0; node < b.size(); ++node) {
    const double dx = position(node / side) - (0.5 + 0.25 * std::cos(angle));
    const double dy = position(node % side) - (0.5 + 0.25 * std::sin(angle));
    b[node] = std::exp(-(dx * dx + dy * dy) / 0.01);
  }
}

/// The steps follow one another at once, and are checked afterwards.
Figures time_steps(const Run& run, const Vector<double>& sources, v1::Guess guess) {
  const std::size_t rows = run.problem.rows();
  v1::Options options = multigrid();
  options.set_guess(guess);
  const ScopedSession session(run.client, run.problem.view(), {.defaults = options});
  Vector x = run.client.allocate(sources.size());
  double iterations = 0;
  std::vector<double> totals;
  for (std::size_t first = 0; first < x.size(); first += rows) {
    const v1::SolveReport report =
        converged(session.solve(std::span(&sources[first], rows), std::span(&x[first], rows)));
    iterations += static_cast<double>(report.iterations());
    totals.push_back(report.timing_ms().total());
  }
  const std::string name = choice_name(guess);
  return {{name + "_iterations", iterations},
          {name + "_total_ms", median(totals)},
          {name + "_residual", run.problem.check(sources, x)}};
}

}  // namespace

Figures block(const Run& run) {
  const std::size_t rows = run.problem.rows();
  const ScopedSession session(run.client, run.problem.view());
  const Vector b = in_shared_memory(run.client, run.problem.right_hand_sides(kColumns));
  Vector x = run.client.allocate(b.size());
  const Figures one = time_solves(session, std::span(b).first(rows), std::span(x).first(rows), run.repeat);
  std::fill_n(x.begin(), rows, 0.0);
  Figures figures = time_solves(session, b, x, run.repeat);
  figures["residual"] = run.problem.check(b, x);
  figures["columns"] = static_cast<double>(kColumns);
  figures["one_total_ms"] = one.at("total_ms");
  return figures;
}

Figures circling(const Run& run) {
  const std::size_t rows = run.problem.rows();
  Vector sources = run.client.allocate(run.repeat * rows);
  for (int step = 0; step < run.repeat; ++step) fill_source({&sources[step * rows], rows}, step);
  Figures figures;
  for (const v1::Guess guess : {v1::GUESS_ZERO, v1::GUESS_PREVIOUS, v1::GUESS_HISTORY})
    figures.merge(time_steps(run, sources, guess));
  return figures;
}

}  // namespace warmsolve::bench
