#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <span>
#include <utility>

#include "client/cli/activity.hpp"
#include "client/cli/characterize/measure.hpp"
#include "client/cli/layout.hpp"
#include "client/cli/problems/problems.hpp"

namespace warmsolve::cli::characterize {
namespace {

constexpr std::int64_t kFullRows = 24'000;
constexpr std::array<std::int64_t, 6> kFullBlocks{24'000, 12'000, 7'000, 6'000, 4'800, 4'000};
/// At a multiple of this, every block size is whole.
constexpr std::int64_t kRowsStep = 120;
/// A trial at this size tells how large a matrix the time allows.
constexpr std::int64_t kTrialRows = 3'000;
constexpr double kBudgetMs = 30'000;

std::int64_t rounded_down(double rows) {
  return std::max<std::int64_t>(static_cast<std::int64_t>(rows) / kRowsStep, 1) * kRowsStep;
}

/// The model matrix times ones. Every product is checked before its time counts.
class Experiment {
 public:
  Experiment(const Client& client, std::int64_t rows, const std::stop_token& stop)
      : client_(client),
        rows_(rows),
        control_{.stop = stop},
        values_(rows * rows),
        x_(client.allocate<float>(rows)),
        y_(client.allocate<float>(rows)),
        expected_(rows) {
    std::ranges::fill(x_, 1.0F);
    // A row holds two runs of the harmonic series.
    double harmonic = 0;
    for (std::int64_t k = 0; k < rows; ++k) {
      harmonic += 1 / static_cast<double>(k + 1);
      expected_[k] += harmonic;
      expected_[rows - 1 - k] += harmonic;
    }
  }

  [[nodiscard]] Uploaded upload_whole(std::optional<std::int64_t> resident_limit) {
    pack(rows_);
    return {
        client_, view_dense(rows_, rows_, values_), {.control = control_, .resident_limit = resident_limit}};
  }

  Figure in_session(const Uploaded& session, std::int64_t block, int repeats) {
    SolveSettings settings{.control = control_};
    settings.options.set_dense_block(block);
    const auto multiply = [&] {
      std::ranges::fill(y_, 0.0F);
      const double ms = session->multiply(x_, y_, settings).timing_ms().total();
      check(y_);
      return ms;
    };
    multiply();
    return repeated(repeats, multiply);
  }

  Figure uploaded_each_time(std::int64_t block) {
    pack(block);
    return repeated(kSlowRepeats, [&] {
      std::vector<float> sums(rows_);
      Stopwatch watch;
      for_each_block(block, [&](const problems::DenseWindow& window, std::span<const float> values) {
        const auto part = std::span(y_).first(window.rows);
        Uploaded(client_, view_dense(window.rows, window.columns, values), {.control = control_})
            ->multiply(std::span(x_).subspan(window.first_column, window.columns), part,
                       {.control = control_});
        std::transform(part.begin(), part.end(), &sums[window.first_row], &sums[window.first_row],
                       std::plus());
      });
      const double ms = watch.lap();
      check(sums);
      return ms;
    });
  }

  /// In GB/s.
  Figure upload_rate() {
    pack(rows_);
    return repeated(kSlowRepeats, [&] {
      Stopwatch watch;
      const Uploaded session = upload_whole({});
      return static_cast<double>(std::span(values_).size_bytes()) / 1e6 / watch.lap();
    });
  }

 private:
  template <class Visit>
  void for_each_block(std::int64_t block, Visit visit) {
    std::span<float> rest = values_;
    for (std::int64_t column = 0; column < rows_; column += block) {
      for (std::int64_t row = 0; row < rows_; row += block) {
        const problems::DenseWindow window{std::min(block, rows_ - row), std::min(block, rows_ - column), row,
                                           column};
        visit(window, rest.first(window.rows * window.columns));
        rest = rest.subspan(window.rows * window.columns);
      }
    }
  }

  /// Lays the matrix out as one block after another.
  void pack(std::int64_t block) {
    if (std::exchange(packed_by_, block) != block) for_each_block(block, problems::fill_dense<float>);
  }

  void check(std::span<const float> product) const {
    const auto near = [](float value, double expected) {
      return std::abs(value - expected) <= 1e-3 * expected;
    };
    if (!std::ranges::equal(product, expected_, near))
      throw Error(ErrorCode::internal, "a dense product came out wrong, so its time means nothing");
  }

  const Client& client_;
  std::int64_t rows_;
  Control control_;
  std::vector<float> values_;
  std::int64_t packed_by_ = 0;
  Vector<float> x_;
  Vector<float> y_;
  std::vector<double> expected_;
};

/// The rows at which the whole stage would take its budget.
double rows_that_time_allows(const Client& client, std::int64_t rows, int repeats,
                             const std::stop_token& stop) {
  Experiment trial(client, rows, stop);
  const double uploaded_ms = trial.uploaded_each_time(rows).least;
  const double streamed_ms = trial.in_session(trial.upload_whole(0), rows, kSlowRepeats).least;
  // Packing costs about an upload, and a resident product at most a streamed one.
  const double block_ms = (kSlowRepeats + 2) * uploaded_ms + 2 * (repeats + 1) * streamed_ms;
  return static_cast<double>(rows) * std::sqrt(kBudgetMs / (block_ms * kFullBlocks.size()));
}

std::int64_t choose_rows(const Client& client, const Effort& effort, const std::stop_token& stop,
                         std::vector<std::string>& notes) {
  std::int64_t rows = kFullRows;
  std::string reason;
  const auto bound = [&](double most, const char* why) {
    if (rounded_down(most) >= rows) return;
    rows = rounded_down(most);
    reason = why;
  };
  bound(std::round(effort.scale * kFullRows), "as --scale asks");
  bound(std::sqrt(static_cast<double>(spare_memory(client)) / sizeof(float)), "to fit the memory");
  if (rows > kTrialRows) {
    double allowed = rows_that_time_allows(client, kTrialRows, effort.repeats, stop);
    // On a fast machine that trial is mostly fixed costs, which do not grow with the matrix.
    if (allowed > 4 * kTrialRows && allowed < static_cast<double>(rows))
      allowed = rows_that_time_allows(client, 3 * kTrialRows, effort.repeats, stop);
    bound(allowed, "to keep the run short on this machine");
  }
  if (rows < kFullRows) {
    notes.push_back(fmt::format("The dense matrix and its blocks are scaled down from {} rows to {}, {}.",
                                grouped(kFullRows), grouped(rows), reason));
  }
  return rows;
}

}  // namespace

void measure_dense(const Client& client, const Effort& effort, Results& results) {
  Activity measuring("measuring dense products");
  const Control control = measuring.control({});
  DenseProduct& dense = results.dense;
  dense.rows = choose_rows(client, effort, control.stop, results.notes);
  for (const std::int64_t block : kFullBlocks)
    dense.blocks.push_back({.block = block * dense.rows / kFullRows});

  std::int64_t done = 0;
  const auto each_block = [&](Figure BlockTimes::*mode, const auto& measure) {
    for (BlockTimes& row : dense.blocks) {
      row.*mode = measure(row.block);
      control.progress(++done, 3 * std::ssize(dense.blocks));
    }
  };
  Experiment experiment(client, dense.rows, control.stop);
  const auto in_session = [&](Figure BlockTimes::*mode, const Uploaded& session) {
    each_block(mode,
               [&](std::int64_t block) { return experiment.in_session(session, block, effort.repeats); });
  };
  if (const Uploaded session = experiment.upload_whole({});
      session->describe().matrix().streamed_bytes() == 0) {
    in_session(&BlockTimes::resident, session);
  } else {
    throw Error(ErrorCode::out_of_resources,
                "the dense matrix did not stay on the device; try a smaller --scale");
  }
  in_session(&BlockTimes::streamed, experiment.upload_whole(0));
  results.bandwidths.upload = experiment.upload_rate();
  each_block(&BlockTimes::uploaded, [&](std::int64_t block) { return experiment.uploaded_each_time(block); });
}

}  // namespace warmsolve::cli::characterize
