#include <algorithm>
#include <cstdio>
#include <new>
#include <span>
#include <string>
#include <string_view>

#include "client/cli/arguments.hpp"
#include "client/cli/layout.hpp"
#include "client/io/error.hpp"
#include "proto/error.hpp"

namespace warmsolve::cli {
namespace {

// Exit statuses.
constexpr int kDone = 0;
constexpr int kNotConverged = 1;
constexpr int kBadInput = 2;
constexpr int kNoService = 3;

bool print(std::FILE* stream, const std::string& text) {
  return std::fputs(text.c_str(), stream) >= 0 && std::fflush(stream) == 0;
}

void complain(std::string_view message) {
  print(stderr, "warmsolve: " + printable(message) + "\n");
}

int run(const Arguments& arguments) {
  const Outcome outcome = arguments.command(arguments);
  if (!print(stdout, arguments.json ? as_json(outcome) : as_text(outcome))) {
    throw io::Error("standard output", "cannot write");
  }
  const auto* solved = std::get_if<Solved>(&outcome);
  if (solved == nullptr || solved->report.converged()) return kDone;
  complain("not converged: " + solved->report.message());
  return kNotConverged;
}

int run(int argc, char** argv) {
  // Read here, so that it also holds for a command line that does not parse.
  bool json = std::ranges::count(std::span(argv, argc), std::string_view("--json")) > 0;
  const auto fail = [&](const std::string& message, int status) {
    complain(message);
    if (json) print(stdout, error_as_json(message));
    return status;
  };
  try {
    const auto arguments = parse_arguments(argc, argv);
    if (!arguments) return kDone;
    json = arguments->json;
    return run(*arguments);
  } catch (const Error& error) {
    const bool late = error.code() == ErrorCode::deadline_exceeded;
    return fail(error.what() + std::string(late ? " (--timeout)" : ""), error.exit_status());
  } catch (const io::Error& error) {
    return fail(error.what(), kBadInput);
  } catch (const std::bad_alloc&) {
    return fail("this process ran out of memory", kNoService);
  } catch (const std::exception& error) {
    return fail(error.what(), kNoService);
  }
}

}  // namespace
}  // namespace warmsolve::cli

int main(int argc, char** argv) {
  return warmsolve::cli::run(argc, argv);
}
