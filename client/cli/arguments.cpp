#include "client/cli/arguments.hpp"

#include <fmt/format.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <array>
#include <string_view>
#include <vector>

#include "client/cli/commands.hpp"
#include "client/cli/problems/problems.hpp"
#include "proto/error.hpp"
#include "proto/options.hpp"

namespace warmsolve::cli {
namespace {

constexpr const char* kSolverGroup = "Solver options";
constexpr const char* kArraysGroup = "Arrays that are uploaded with the matrix";
constexpr std::array<std::string_view, 4> kProductOptions{"transpose", "adjoint", "dense-block", "log-view"};
constexpr int kMostRepeats = 10'000'000;
constexpr double kLongestTimeout = 1e9;

/// CLI11 would read 010 as octal.
std::string without_leading_zeros(std::string number) {
  while (number.size() > 1 && number[0] == '0') number.erase(0, 1);
  return number;
}

void add_general_flags(CLI::App& app, Arguments& arguments) {
  app.add_option("--server", arguments.server,
                 "unix:PATH or HOST:PORT [$WARMSOLVE_SERVER, or else a private daemon]")
      ->type_name("ADDRESS");
  app.add_flag("--json", arguments.json, "Print one JSON object");
}

CLI::App& add_command(CLI::App& app, Arguments& arguments, Outcome (*run)(const Arguments&), const char* name,
                      const char* help) {
  CLI::App& command = *app.add_subcommand(name, help);
  command.callback([&arguments, run] { arguments.command = run; });
  add_general_flags(command, arguments);
  return command;
}

void add_timeout(CLI::App& command, Arguments& arguments) {
  command
      .add_option_function<double>(
          "--timeout",
          [&](double seconds) {
            if (!(seconds > 0))
              throw CLI::ValidationError("--timeout", "expected a positive number of seconds");
            arguments.timeout_seconds = std::min(seconds, kLongestTimeout);
          },
          "Give up when the daemon's work has taken this long")
      ->type_name("SECONDS");
}

/// A flag that takes the word for one of `choices`, of which the first is the default.
template <class Enum>
void add_choice(CLI::App& command, const std::string& flag, Enum& chosen, const std::vector<Enum>& choices,
                const char* help) {
  std::vector<std::string> words(choices.size());
  std::ranges::transform(choices, words.begin(), [](Enum choice) { return choice_name(choice); });
  const auto set = [=, &chosen](const std::string& text) {
    const auto word = std::ranges::find(words, text);
    if (word == words.end()) {
      throw CLI::ValidationError(
          flag, fmt::format("expected {} or {}, not {}", fmt::join(words.begin(), words.end() - 1, ", "),
                            words.back(), in_quotes(text)));
    }
    chosen = choices[word - words.begin()];
  };
  command.add_option_function<std::string>(flag, set, fmt::format("{} [{}]", help, words.front()))
      ->type_name(fmt::format("{}", fmt::join(words, "|")));
}

void add_path(CLI::App& command, Arguments& arguments, const char* help) {
  add_choice(command, "--path", arguments.path, {v1::PATH_AUTO, v1::PATH_SHARED_MEMORY, v1::PATH_STREAM},
             help);
}

void add_declared_option(CLI::App& command, Arguments& arguments, const OptionSpec& spec) {
  const std::string flag = "--" + spec.name;
  if (spec.kind == OptionKind::flag) {
    // --flag=false, which overrides a session's default, counts as -1.
    const auto set = [&](std::int64_t count) {
      set_option(arguments.options, spec.name, count > 0 ? "true" : "false");
    };
    command.add_flag_function(flag, set, spec.help)->take_last()->group(kSolverGroup);
    return;
  }
  const bool takes_file = spec.name == "nullspace" || (spec.name == "guess" && command.get_name() == "solve");
  const auto set = [&arguments, &spec, takes_file](const std::string& text) {
    if (takes_file && std::ranges::count(spec.choices, text) == 0) {
      (spec.name == "guess" ? arguments.guess : arguments.nullspace) = text;
    } else {
      set_option(arguments.options, spec.name, text);
    }
  };
  std::string values = spec.kind == OptionKind::real ? "NUMBER" : "N";
  if (spec.kind == OptionKind::choice)
    values = fmt::format("{}{}", fmt::join(spec.choices, "|"), takes_file ? "|FILE" : "");
  const std::string default_text = spec.name == "expected-solves"
                                       ? "the columns to solve for a file, else " + spec.default_text
                                       : spec.default_text;
  command.add_option_function<std::string>(flag, set, fmt::format("{} [{}]", spec.help, default_text))
      ->type_name(values)
      ->group(kSolverGroup);
}

void add_petsc_scalar(CLI::App& command, Arguments& arguments) {
  using Scalar = io::PetscScalar;
  add_choice(command, "--petsc-scalar", arguments.petsc_scalar,
             {Scalar::float64, Scalar::float32, Scalar::complex128, Scalar::complex64},
             "The numbers in PETSc binary files, which do not record them");
}

/// For the commands that may upload a file.
void add_number_types(CLI::App& command, Arguments& arguments) {
  const auto set = [&arguments](const std::string& text) {
    arguments.precision = Precision::automatic;
    if (text == "double") arguments.precision = Precision::full;
    if (text == "single") arguments.precision = Precision::single;
  };
  command
      .add_option_function<std::string>(
          "--precision", set, "The matrix's precision; auto is its file's own, and double for text [auto]")
      ->check(CLI::IsMember({"auto", "double", "single"}).description(""))
      ->type_name("auto|double|single");
  add_petsc_scalar(command, arguments);
}

void add_solver_options(CLI::App& command, Arguments& arguments) {
  for (const OptionSpec& spec : option_specs()) add_declared_option(command, arguments, spec);
  add_number_types(command, arguments);

  command
      .add_option("--pc-matrix", arguments.pc_matrix,
                  "A second matrix, from which the preconditioners are built")
      ->type_name("FILE")
      ->group(kArraysGroup);
  command
      .add_option("--coordinates", arguments.coordinates,
                  "The mesh nodes' positions, one node a row, for multigrid")
      ->type_name("FILE")
      ->group(kArraysGroup);
  command
      .add_option("--near-nullspace", arguments.near_nullspace, "Vectors that the matrix maps to nearly zero")
      ->type_name("FILE")
      ->group(kArraysGroup);
}

void add_repeat(CLI::App& command, Arguments& arguments, const char* help, int least = 1,
                int most = kMostRepeats) {
  command.add_option("--repeat", arguments.repeat, help)
      ->transform(without_leading_zeros)
      ->check(CLI::Range(least, most).description(""))
      ->type_name("N");
}

void add_solve(CLI::App& app, Arguments& arguments) {
  CLI::App& command = add_command(app, arguments, solve, "solve", "Solve A x = b");
  command.add_option("SYSTEM", arguments.system, "A matrix file, or @NAME")->required()->type_name("");
  command
      .add_option("RHS", arguments.rhs,
                  "Right-hand sides [the one in the matrix's file, or else A times ones]")
      ->type_name("");
  command.add_option("-o,--output", arguments.output, "Write x to a .mtx or .npy file")->type_name("FILE");
  add_path(command, arguments, "How vectors travel");
  add_repeat(command, arguments, "Solve N times, and report median times");
  command.add_flag("--monitor", arguments.monitor,
                   "Print the residual's norm at each iteration, as the solve runs");
  add_timeout(command, arguments);
  add_solver_options(command, arguments);
}

void add_multiply(CLI::App& app, Arguments& arguments) {
  CLI::App& command =
      add_command(app, arguments, multiply, "multiply", "Multiply vectors by a matrix: y = A x");
  command.add_option("SYSTEM", arguments.system, "A matrix file, or @NAME")->required()->type_name("");
  command.add_option("X", arguments.rhs, "The vectors, one a column")->required()->type_name("");
  command.add_option("-o,--output", arguments.output, "Write y to a .mtx or .npy file")->type_name("FILE");
  add_path(command, arguments, "How vectors travel");
  add_repeat(command, arguments, "Multiply N times, and report median times");
  add_timeout(command, arguments);
  add_number_types(command, arguments);
  for (const OptionSpec& spec : option_specs()) {
    if (std::ranges::count(kProductOptions, spec.name) > 0) add_declared_option(command, arguments, spec);
  }
}

void add_upload(CLI::App& app, Arguments& arguments) {
  CLI::App& command = add_command(app, arguments, upload, "upload",
                                  "Keep a matrix in the daemon as @NAME; solver options become its defaults");
  command.add_option("FILE", arguments.system, "A matrix file")->required()->type_name("");
  command.add_option("--name", arguments.name, "Letters, digits, '.', '_' and '-'")
      ->required()
      ->type_name("NAME");
  command.add_flag("--replace", arguments.replace, "Drop the session that has this name");
  command
      .add_option("--resident-limit", arguments.resident_limit,
                  "The most of a dense matrix that stays on the device, such as 512MiB; the rest is streamed "
                  "[what fits]")
      ->transform(CLI::AsSizeValue(true).description(""))
      ->type_name("SIZE");
  add_timeout(command, arguments);
  add_solver_options(command, arguments);
}

void add_update(CLI::App& app, Arguments& arguments) {
  CLI::App& command =
      add_command(app, arguments, update, "update", "Give @NAME new values on the same pattern");
  command.add_option("SESSION", arguments.system, "@NAME")->required()->type_name("");
  command.add_option("FILE", arguments.new_values, "A matrix file [the matrix stays as it is]")
      ->type_name("");
  command
      .add_option("--pc-matrix", arguments.pc_matrix, "New values for the second matrix [it stays as it is]")
      ->type_name("FILE");
  add_choice(command, "--setup", arguments.setup,
             {v1::SETUP_AUTO, v1::SETUP_KEEP, v1::SETUP_REFRESH, v1::SETUP_REBUILD},
             "What becomes of the preconditioners");
  add_petsc_scalar(command, arguments);
  add_path(command, arguments, "How values travel");
  add_timeout(command, arguments);
}

void add_info(CLI::App& app, Arguments& arguments) {
  CLI::App& command =
      add_command(app, arguments, info, "info", "Show a matrix's analysis, preconditioners and memory");
  command.add_option("SYSTEM", arguments.system, "A matrix file, or @NAME")->required()->type_name("");
  add_number_types(command, arguments);
}

void add_generate(CLI::App& app, Arguments& arguments) {
  std::vector<std::string> kinds;
  kinds.reserve(problems::kKinds.size() + 1);
  for (const problems::Kind& kind : problems::kKinds) kinds.emplace_back(kind.name);
  kinds.emplace_back(problems::kDense);
  CLI::App& command = add_command(app, arguments, generate, "generate", "Write a model problem");
  command.add_option("KIND", arguments.problem)->required()->check(CLI::IsMember(kinds))->type_name("");
  command.add_option("N", arguments.size, "Grid points along each side, or the rows of a dense matrix")
      ->transform(without_leading_zeros)
      ->required()
      ->type_name("");
  command.add_option("-o,--output", arguments.output, "A .mtx or .npz file; if dense, .mtx or .npy")
      ->required()
      ->type_name("FILE");
  add_number_types(command, arguments);
}

void add_characterize(CLI::App& app, Arguments& arguments) {
  CLI::App& command =
      add_command(app, arguments, characterize_machine, "characterize",
                  "Measure the daemon's device: bandwidth, latency, dense products and solves");
  command.add_option("-o,--output", arguments.output, "Write a report with plots to an .html file")
      ->type_name("FILE");
  add_repeat(command, arguments, "Measurements of each figure that needs no upload [7]", 2, 100);
  const auto set_scale = [&](double scale) {
    if (!(scale > 0 && scale <= 1))
      throw CLI::ValidationError("--scale", "expected a number above 0 and at most 1");
    arguments.scale = scale;
  };
  command
      .add_option_function<double>("--scale", set_scale,
                                   "Shrink the problems; 0.1 takes a hundredth of the memory [1]")
      ->type_name("NUMBER");
}

}  // namespace

std::optional<Arguments> parse_arguments(int argc, const char* const* argv) {
  Arguments arguments;
  CLI::App app("Solves linear systems in a daemon that keeps them resident.", "warmsolve");
  app.set_version_flag("--version", "warmsolve " WARMSOLVE_VERSION);
  app.require_subcommand(0, 1);
  app.option_defaults()->take_last();  // So that a script can override its own defaults.
  add_general_flags(app, arguments);

  add_solve(app, arguments);
  add_multiply(app, arguments);
  add_upload(app, arguments);
  add_update(app, arguments);
  add_info(app, arguments);
  add_command(app, arguments, sessions, "sessions", "List the resident systems");
  add_command(app, arguments, drop, "drop", "Free a resident system")
      .add_option("SESSION", arguments.system, "@NAME, or a session's id")
      ->required()
      ->type_name("");
  add_command(app, arguments, metrics, "metrics",
              "Show counts, times and memory, of a session or of the daemon")
      .add_option("SESSION", arguments.system, "@NAME, or a session's id [the daemon]")
      ->type_name("");
  add_command(app, arguments, status, "status", "Show the daemon's devices, memory and load");
  add_command(app, arguments, stop, "stop", "Let the daemon finish its running requests and exit");
  add_generate(app, arguments);
  add_characterize(app, arguments);

  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& request) {
    app.exit(request);
    return std::nullopt;
  } catch (const CLI::ParseError& error) {
    const auto chosen = app.get_subcommands();
    if (chosen.empty() && app.remaining_size() > 0) {
      throw Error(ErrorCode::invalid_input,
                  fmt::format("unknown command {}; see warmsolve --help", in_quotes(app.remaining()[0])));
    }
    throw Error(ErrorCode::invalid_input, fmt::format("{}; see warmsolve {}--help", error.what(),
                                                      chosen.empty() ? "" : chosen[0]->get_name() + " "));
  }
  if (arguments.command == nullptr) {
    throw Error(ErrorCode::invalid_input,
                "name a command, as in: warmsolve solve A.mtx; see warmsolve --help");
  }
  return arguments;
}

}  // namespace warmsolve::cli
