// What a changing matrix costs: new values, and assembly from triplets.

#include <cmath>
#include <numbers>
#include <numeric>
#include <random>

#include "bench/client_bench/works.hpp"

namespace warmsolve::bench {
namespace {

/// Multiplies the conductivity by a smooth field between 1/2 and 2. Each face takes the mean of its cells'
/// factors, so the matrix stays symmetric and its rows stay balanced.
Problem with_changed_coefficients(Problem problem) {
  const auto side = static_cast<std::size_t>(std::lround(std::cbrt(problem.rows())));
  std::vector<double> wave(side);
  for (std::size_t i = 0; i < side; ++i) wave[i] = std::sin(2 * std::numbers::pi * (i + 0.5) / side);
  std::vector<double> factors(problem.rows());
  for (std::size_t cell = 0; cell < factors.size(); ++cell)
    factors[cell] = std::exp2(wave[cell / side / side] * wave[cell / side % side] * wave[cell % side]);

  for (std::size_t row = 0; row < problem.rows(); ++row) {
    double imbalance = 0;
    std::int32_t diagonal = 0;
    for (std::int32_t k = problem.offsets[row]; k < problem.offsets[row + 1]; ++k) {
      const double factor = (factors[row] + factors[problem.columns[k]]) / 2;
      imbalance += problem.values[k] * (factor - factors[row]);
      problem.values[k] *= factor;
      if (std::cmp_equal(problem.columns[k], row)) diagonal = k;
    }
    problem.values[diagonal] -= imbalance;
  }
  return problem;
}

/// Goes to and fro between two sets of values, and ends on the old. The figures' names begin with `name`.
Figures time_refreshes(const Session& session, const std::string& name, Numbers old_values,
                       Numbers new_values, int repeat) {
  std::vector<double> totals;
  std::vector<double> uploads;
  std::vector<double> setups;
  for (int i = 0; i < repeat; ++i) {
    for (const Numbers values : {new_values, old_values}) {
      const v1::UpdateReport report = session.update(values, {.setup = v1::SETUP_REFRESH});
      if (report.setup() != "refreshed")
        throw std::runtime_error("a refresh was asked for, but the set-up was " + report.setup());
      totals.push_back(report.timing_ms().total());
      uploads.push_back(report.timing_ms().upload());
      setups.push_back(report.timing_ms().setup());
    }
  }
  return {{name + "_first_total_ms", totals.front()},
          {name + "_total_ms", median(totals)},
          {name + "_upload_ms", median(uploads)},
          {name + "_setup_ms", median(setups)}};
}

double assembly_ms(const Run& run, const SystemView& system) {
  std::vector<double> times(run.repeat);
  for (double& ms : times) ms = arrival(ScopedSession(run.client, system), run.problem.rhs).setup();
  return median(times);
}

}  // namespace

Figures update(const Run& run) {
  const Problem changed = with_changed_coefficients(run.problem);
  const Vector old_values = in_shared_memory(run.client, run.problem.values);
  const Vector new_values = in_shared_memory(run.client, changed.values);
  const Vector b = in_shared_memory(run.client, changed.rhs);
  Vector x = run.client.allocate(b.size());
  const ScopedSession session(run.client, run.problem.view(), {.defaults = multigrid()});
  Figures figures{{"iterations", static_cast<double>(converged(session.solve(b, x)).iterations())}};

  figures.merge(time_refreshes(session, "shared", old_values, new_values, run.repeat));
  figures.merge(time_refreshes(session, "arrays", run.problem.values, changed.values, run.repeat));
  for (const v1::Setup setup : {v1::SETUP_KEEP, v1::SETUP_REFRESH, v1::SETUP_REBUILD}) {
    const std::string name = choice_name(setup);
    figures[name + "_update_ms"] = session.update(new_values, {.setup = setup}).timing_ms().total();
    const v1::SolveReport report = converged(session.solve(b, x));
    figures[name + "_iterations"] = static_cast<double>(report.iterations());
    figures[name + "_solve_ms"] = report.timing_ms().total();
    figures[name + "_residual"] = changed.check(b, x);
  }
  return figures;
}

Figures triplets(const Run& run) {
  const Problem& problem = run.problem;
  std::vector<std::int32_t> places(problem.values.size());
  std::iota(places.begin(), places.end(), 0);
  std::ranges::shuffle(places, std::mt19937_64(0));
  Vector rows = run.client.allocate<std::int32_t>(places.size());
  Vector columns = run.client.allocate<std::int32_t>(places.size());
  Vector values = run.client.allocate(places.size());
  for (std::size_t row = 0; row < problem.rows(); ++row) {
    for (std::int32_t k = problem.offsets[row]; k < problem.offsets[row + 1]; ++k) {
      rows[places[k]] = static_cast<std::int32_t>(row);
      columns[places[k]] = problem.columns[k];
      values[places[k]] = problem.values[k];
    }
  }
  const SystemView shuffled =
      view_matrix(v1::LAYOUT_COO, problem.rows(), problem.rows(), rows, columns, values);

  std::vector<double> x(problem.rows());
  converged(ScopedSession(run.client, shuffled, {.defaults = multigrid()}).solve(problem.rhs, x));
  return {{"entries", static_cast<double>(places.size())},
          {"residual", problem.check(problem.rhs, x)},
          {"setup_ms", assembly_ms(run, shuffled)},
          {"csr_setup_ms", assembly_ms(run, problem.view())}};
}

}  // namespace warmsolve::bench
