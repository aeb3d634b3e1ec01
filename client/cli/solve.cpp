#include <algorithm>
#include <cmath>
#include <deque>
#include <filesystem>
#include <span>
#include <utility>
#include <vector>

#include "client/cli/commands.hpp"
#include "client/cli/inputs.hpp"
#include "client/io/write.hpp"

namespace warmsolve::cli {
namespace {

class Stopwatch {
 public:
  /// The milliseconds since the last lap.
  double lap() {
    const Clock::time_point before = std::exchange(last_, Clock::now());
    return std::chrono::duration<double, std::milli>(last_ - before).count();
  }

 private:
  Clock::time_point last_ = Clock::now();
};

/// Keeps a solve's vectors. Setting up shared memory pays only if they are used again and again.
class VectorStore {
 public:
  VectorStore(const Client& client, bool shared) : client_(client), shared_(shared) {}

  std::span<double> keep(std::vector<double> values) {
    if (!shared_) return plain_.emplace_back(std::move(values));
    Vector& vector = allocated_.emplace_back(client_.allocate(values.size()));
    std::ranges::copy(values, vector.begin());
    return vector;
  }

 private:
  const Client& client_;
  bool shared_;
  std::deque<std::vector<double>> plain_;
  std::deque<Vector> allocated_;
};

void check_output(const std::string& output, const std::string& system) {
  io::check_block_path(output);
  if (std::error_code absent; std::filesystem::equivalent(output, system, absent)) {
    throw io::Error(output, "the solution would overwrite the matrix");
  }
}

void fit_vectors(std::optional<VectorFile>& rhs, std::optional<VectorFile>& guess, std::int64_t rows) {
  if (rhs) rhs->fit(rows);
  if (!guess) return;
  guess->fit(rows);
  if (const std::int64_t columns = rhs ? rhs->block.columns : 1; guess->block.columns != columns) {
    throw io::Error(guess->path, "the guess has {} columns, but the right-hand side has {}",
                    guess->block.columns, columns);
  }
}

/// Each figure's own median; of an even number, the lower of the middle two.
v1::Timing medians(const std::vector<v1::Timing>& timings) {
  const auto& reflection = *v1::Timing::GetReflection();
  v1::Timing result;
  std::vector<double> values(timings.size());
  for (int index = 0; index < v1::Timing::descriptor()->field_count(); ++index) {
    const auto* field = v1::Timing::descriptor()->field(index);
    if (field->has_presence() && !reflection.HasField(timings.front(), field)) continue;
    std::ranges::transform(timings, values.begin(),
                           [&](const v1::Timing& timing) { return reflection.GetDouble(timing, field); });
    const auto middle = values.begin() + (std::ssize(values) - 1) / 2;
    std::ranges::nth_element(values, middle);
    reflection.SetDouble(&result, field, *middle);
  }
  return result;
}

/// Makes the solves that follow the one in `solved`.
void repeat(const Session& session, std::span<const double> b, std::span<double> x, SolveSettings settings,
            int count, Solved& solved) {
  const auto progress = std::exchange(settings.control.progress, nullptr);
  std::vector<v1::Timing> timings{solved.report.timing_ms()};
  while (std::ssize(timings) < count) {
    progress(std::ssize(timings), count);
    solved.report = session.solve(b, x, settings);
    timings.push_back(solved.report.timing_ms());
  }
  const auto [least, greatest] = std::ranges::minmax_element(timings, {}, &v1::Timing::total);
  solved.repeats = {count, timings.front(), least->total(), greatest->total()};
  *solved.report.mutable_timing_ms() = medians(timings);
}

double distance_from_ones(std::span<const double> x) {
  double squares = 0;
  for (const double value : x) squares += (value - 1) * (value - 1);
  return std::sqrt(squares);
}

}  // namespace

Outcome solve(const Arguments& arguments) {
  if (arguments.output) check_output(*arguments.output, arguments.system);
  Solved solved{.system = arguments.system, .output = arguments.output};
  Stopwatch watch;

  std::optional<VectorFile> rhs = read_vectors(arguments.rhs);
  std::optional<VectorFile> guess = read_vectors(arguments.guess);
  SystemArgument system(arguments);
  if (!rhs) rhs = system.take_rhs();
  const bool from_file = system.is_file();
  solved.command_ms.read = watch.lap();

  const Client client = connect(arguments);
  solved.command_ms.connect = watch.lap();

  const Deadline deadline = deadline_after(arguments.timeout_seconds);
  const Session session = [&] {
    Activity uploading("uploading " + arguments.system);
    return std::move(system).open(client, uploading.control(deadline));
  }();
  solved.command_ms.find = watch.lap();
  solved.rows = session.rows();
  fit_vectors(rhs, guess, session.rows());

  VectorStore store(client, arguments.repeat && arguments.path != v1::PATH_STREAM);
  std::span<double> x;
  {
    Activity solving("solving " + arguments.system);
    SolveSettings settings{
        .options = arguments.options, .path = arguments.path, .control = solving.control(deadline)};
    if (from_file && !settings.options.has_expected_solves()) {
      settings.options.set_expected_solves(arguments.repeat.value_or(1));
    }
    if (guess) settings.guess = store.keep(std::move(guess->block.values));
    const auto b = store.keep(rhs ? std::move(rhs->block.values) : session.row_sums(settings.control));
    x = store.keep(std::vector<double>(b.size()));

    solved.report = session.solve(b, x, settings);
    // A solve that is charged the upload and the set-up is charged the call that did them too.
    if (v1::Timing& timing = *solved.report.mutable_timing_ms(); from_file && timing.upload() > 0) {
      timing.set_total(timing.total() + std::exchange(solved.command_ms.find, 0));
    }
    if (arguments.repeat) repeat(session, b, x, settings, *arguments.repeat, solved);
  }
  if (!rhs) solved.error_norm = distance_from_ones(x);

  if (arguments.output) {
    Activity writing("writing " + *arguments.output);
    io::write_block(*arguments.output, x, std::ssize(x) / session.rows(), writing.progress());
    solved.command_ms.write = writing.elapsed_ms();
  }
  return solved;
}

}  // namespace warmsolve::cli
