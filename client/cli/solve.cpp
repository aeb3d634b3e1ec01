#include <algorithm>
#include <cmath>
#include <filesystem>
#include <utility>
#include <vector>

#include "client/cli/commands.hpp"
#include "client/cli/inputs.hpp"
#include "client/cli/monitor.hpp"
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

/// Makes a solve's vectors. Setting up shared memory pays only if they are used again and again.
class VectorMaker {
 public:
  VectorMaker(const Client& client, v1::ScalarType type, bool shared)
      : client_(client), type_(type), shared_(shared) {}

  [[nodiscard]] OwnedNumbers zeros(std::size_t count) const {
    if (!shared_) return OwnedNumbers::zeros(type_, count);
    return with_scalar(type_, [&]<class T>(T /*zero*/) { return OwnedNumbers(client_.allocate<T>(count)); });
  }

  [[nodiscard]] OwnedNumbers from(VectorFile file, Underflow underflow) const {
    file.convert_to(type_, underflow);
    if (!shared_) return file.numbers;
    OwnedNumbers copy = zeros(file.numbers.view.size());
    std::ranges::copy(file.numbers.view.bytes(), copy.view.bytes().begin());
    return copy;
  }

 private:
  const Client& client_;
  v1::ScalarType type_;
  bool shared_;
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
  if (const std::int64_t columns = rhs ? rhs->columns : 1; guess->columns != columns) {
    throw io::Error(guess->path, "the guess has {} columns, but the right-hand side has {}", guess->columns,
                    columns);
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
void repeat(const Session& session, Numbers b, MutableNumbers x, SolveSettings settings, int count,
            Solved& solved) {
  const auto progress = std::exchange(settings.control.progress, nullptr);
  settings.monitor = nullptr;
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

std::string orientation_of(const v1::Options& options) {
  if (options.adjoint()) return "adjoint";
  return options.transpose() ? "transpose" : "";
}

double distance_from_ones(Numbers x) {
  return x.visit([](auto values) {
    double squares = 0;
    for (const std::complex<double> value : values) squares += std::norm(value - 1.0);
    return std::sqrt(squares);
  });
}

}  // namespace

Outcome solve(const Arguments& arguments) {
  if (arguments.output) check_output(*arguments.output, arguments.system);
  check_keyword_or_file("--guess", arguments.guess);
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
  solved.scalar_type = session.scalar_type();
  fit_vectors(rhs, guess, session.rows());
  solved.orientation = orientation_of(
      from_file ? arguments.options : merge_options(session.describe().defaults(), arguments.options));

  const bool complex =
      is_complex(session.scalar_type()) || (rhs && rhs->complex()) || (guess && guess->complex());
  const VectorMaker make(client, scalar_type_of(complex, is_single(session.scalar_type())),
                         arguments.repeat && arguments.path != v1::PATH_STREAM);
  const std::int64_t columns = rhs ? rhs->columns : 1;
  const bool by_ones = !rhs;
  const OwnedNumbers x = make.zeros(columns * session.rows());
  {
    Activity solving("solving " + arguments.system, /*shown=*/!arguments.monitor);
    SolveSettings settings{
        .options = arguments.options, .path = arguments.path, .control = solving.control(deadline)};
    if (from_file && !settings.options.has_expected_solves()) {
      settings.options.set_expected_solves(columns * arguments.repeat.value_or(1));
    }
    if (arguments.monitor) settings.monitor = ResidualPrinter(arguments.json ? stderr : stdout, columns);
    const OwnedNumbers start = guess ? make.from(std::move(*guess), Underflow::allow) : OwnedNumbers();
    settings.guess = start.view;
    const OwnedNumbers b = rhs ? make.from(std::move(*rhs), Underflow::refuse) : make.zeros(session.rows());
    if (by_ones) session.row_sums(b.view, settings);

    solved.report = session.solve(b.view, x.view, settings);
    // A solve that is charged the upload and the set-up is charged the call that did them too.
    if (v1::Timing& timing = *solved.report.mutable_timing_ms(); from_file && timing.upload() > 0) {
      timing.set_total(timing.total() + std::exchange(solved.command_ms.find, 0));
    }
    if (arguments.repeat) repeat(session, b.view, x.view, settings, *arguments.repeat, solved);
  }
  if (by_ones) solved.error_norm = distance_from_ones(x.view);

  if (arguments.output) {
    Activity writing("writing " + *arguments.output);
    Numbers(x.view).visit(
        [&](auto values) { io::write_block(*arguments.output, values, columns, writing.progress()); });
    solved.command_ms.write = writing.elapsed_ms();
  }
  return solved;
}

}  // namespace warmsolve::cli
