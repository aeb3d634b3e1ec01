#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "client/cli/activity.hpp"
#include "client/cli/characterize/measure.hpp"
#include "client/cli/layout.hpp"
#include "client/cli/problems/problems.hpp"

namespace warmsolve::cli::characterize {
namespace {

/// Of the grid.
constexpr std::array<std::int64_t, 10> kSides{4, 6, 10, 16, 25, 40, 63, 80, 100, 128};
/// For each device.
constexpr double kBudgetMs = 15'000;
/// At the height of the set-up.
constexpr std::int64_t kBytesPerRow = 1'000;

SolveTimes time_solves(const Client& client, const io::SparseMatrix& matrix, int repeats,
                       const std::stop_token& stop) {
  const SystemView view = view_matrix(v1::LAYOUT_CSR, matrix.rows, matrix.columns, matrix.row_indices,
                                      matrix.column_indices, matrix.values);
  Vector<double> b = client.allocate(matrix.rows);
  Vector<double> x = client.allocate(matrix.rows);
  std::ranges::fill(b, 1);
  SolveSettings settings{.control = {.stop = stop}};
  settings.options.set_method(v1::METHOD_CG);
  settings.options.set_pc(v1::PRECONDITIONER_AMG);
  settings.options.set_rtol(1e-8);

  SolveTimes times{.rows = matrix.rows};
  std::optional<Uploaded> session;
  const auto solve = [&] {
    const v1::SolveReport report = (*session)->solve(b, x, settings);
    if (!report.converged())
      throw Error(ErrorCode::internal, "a model problem did not converge: " + report.message());
    times.iterations = report.iterations();
    return report.timing_ms();
  };
  times.cold = repeated(kSlowRepeats, [&] {
    session.reset();
    Stopwatch watch;
    session.emplace(client, view, UploadSettings{.control = settings.control});
    solve();
    return watch.lap();
  });
  std::vector<double> copies;
  times.warm = repeated(repeats, [&] {
    const v1::Timing timing = solve();
    copies.push_back(timing.to_device() + timing.from_device());
    return timing.total();
  });
  times.copies = summarise(copies);
  return times;
}

constexpr const char* kNoMemory = "for lack of memory";

/// One device's way through the sizes.
struct Climb {
  const char* device;
  const Client* client;  ///< Null once it has stopped.
  std::vector<SolveTimes>& sizes;
  double spent_ms = 0;
  double last_ms = 0;

  /// Stops, with a note, if this size would take too much.
  void consider(std::int64_t rows, std::vector<std::string>& notes) {
    if (client == nullptr) return;
    const double growth =
        sizes.empty() ? 0 : static_cast<double>(rows) / static_cast<double>(sizes.back().rows);
    const bool too_large = rows * kBytesPerRow > spare_memory(*client);
    if (!too_large && spent_ms + growth * last_ms <= kBudgetMs) return;
    stop(rows, too_large ? kNoMemory : "to keep the run short", notes);
  }

  void stop(std::int64_t rows, const char* why, std::vector<std::string>& notes) {
    notes.push_back(
        fmt::format("Solves of {} rows and more are left out on the {}, {}.", grouped(rows), device, why));
    client = nullptr;
  }
};

}  // namespace

void measure_solves(const Client* cpu, const Client* gpu, const Effort& effort, Results& results) {
  Activity measuring("measuring solves");
  const Control control = measuring.control({});
  const double most_rows = std::pow(kSides.back(), 3) * effort.scale * effort.scale;
  std::array climbs{Climb{"GPU", gpu, results.solves.gpu}, Climb{"CPU", cpu, results.solves.cpu}};
  for (std::size_t k = 0; k < kSides.size(); ++k) {
    const std::int64_t rows = kSides[k] * kSides[k] * kSides[k];
    if (k > 0 && static_cast<double>(rows) > most_rows) break;
    std::optional<problems::Problem> problem;
    for (Climb& climb : climbs) {
      climb.consider(rows, results.notes);
      if (climb.client == nullptr) continue;
      if (!problem) problem = problems::laplace3d(kSides[k]);
      Stopwatch watch;
      try {
        climb.sizes.push_back(time_solves(*climb.client, problem->matrix, effort.repeats, control.stop));
      } catch (const Error& error) {
        // A small system's dense coarsest level takes far more than kBytesPerRow.
        if (error.code() != ErrorCode::out_of_resources) throw;
        climb.stop(rows, kNoMemory, results.notes);
      }
      climb.last_ms = watch.lap();
      climb.spent_ms += climb.last_ms;
    }
    control.progress(static_cast<std::int64_t>(k + 1), kSides.size());
  }
}

}  // namespace warmsolve::cli::characterize
