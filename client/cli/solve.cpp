#include <utility>

#include "client/cli/commands.hpp"
#include "client/cli/monitor.hpp"
#include "client/cli/request.hpp"

namespace warmsolve::cli {
namespace {

void fit_vectors(std::optional<VectorFile>& rhs, std::optional<VectorFile>& guess, std::int64_t rows) {
  if (rhs) rhs->fit(rows);
  if (!guess) return;
  guess->fit(rows);
  if (const std::int64_t columns = rhs ? rhs->columns : 1; guess->columns != columns) {
    throw io::Error(guess->path, "the guess has {} columns, but the right-hand side has {}", guess->columns,
                    columns);
  }
}

}  // namespace

Outcome solve(const Arguments& arguments) {
  check_output(arguments, "solution");
  check_keyword_or_file("--guess", arguments.guess);
  Solved solved{.system = arguments.system, .output = arguments.output};
  Stopwatch watch;

  std::optional<VectorFile> rhs = read_vectors_if_given(arguments.rhs, arguments);
  std::optional<VectorFile> guess = read_vectors_if_given(arguments.guess, arguments, io::read_guess);
  SystemArgument system(arguments);
  system.check_square();
  if (!rhs) rhs = system.take_rhs();
  solved.command_ms.read = watch.lap();

  const Opened opened = open_system(std::move(system), arguments, solved);
  const Session& session = opened.session;
  check_square(arguments.system, session.rows(), session.columns());
  fit_vectors(rhs, guess, session.rows());

  const bool complex =
      is_complex(session.scalar_type()) || (rhs && rhs->complex()) || (guess && guess->complex());
  const VectorMaker make(opened.client, scalar_type_of(complex, is_single(session.scalar_type())), arguments);
  const std::int64_t columns = rhs ? rhs->columns : 1;
  const bool by_ones = !rhs;
  const OwnedNumbers x = make.zeros(columns * session.rows());
  {
    Activity solving("solving " + arguments.system, /*shown=*/!arguments.monitor);
    SolveSettings settings{
        .options = arguments.options, .path = arguments.path, .control = solving.control(opened.deadline)};
    if (opened.from_file && !settings.options.has_expected_solves()) {
      settings.options.set_expected_solves(columns * arguments.repeat.value_or(1));
    }
    if (arguments.monitor) settings.monitor = ResidualPrinter(arguments.json ? stderr : stdout, columns);
    const OwnedNumbers start = guess ? make.from(std::move(*guess), Underflow::allow) : OwnedNumbers();
    settings.guess = start.view;
    const OwnedNumbers b = rhs ? make.from(std::move(*rhs), Underflow::refuse) : make.zeros(session.rows());
    if (by_ones) session.row_sums(b.view, settings);

    run_requests([&](const SolveSettings& given) { return session.solve(b.view, x.view, given); }, settings,
                 opened, arguments, solved);
  }
  if (by_ones) solved.error_norm = distance_from(1, x.view);
  write_output(x.view, columns, solved);
  return solved;
}

}  // namespace warmsolve::cli
